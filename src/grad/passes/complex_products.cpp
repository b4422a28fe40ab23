// Adjoints know nothing of complex numbers, so a product is found by its form: two sums of two real
// products each, with the same operands crosswise, and an odd number of minus signs. A sum is
// replaced for all its readers, and its products have no others, so an expression keeps one value.
#include <map>
#include <set>
#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/passes/complex_products.hpp>
#include <spadix/grad/rules/complex_products.hpp>
#include <spadix/grad/rules/inputs.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/parts.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <tuple>

namespace spadix::detail {
namespace {

constexpr Codes real_products = codes(Code::spmm, Code::sddmm);

bool runs_kernel(const Term& x, const pointwise::Kernel& kernel) {
  return x->is(Code::pointwise) && &term::rule_of(*x).kernel == &kernel;
}

/// A term as a base that is perhaps transposed, and perhaps negated.
struct SignedTerm {
  Term base;
  bool transposed = false;
  double sign = 1;

  /// Takes off one transpose or negation, if the base is one.
  bool peel() {
    const bool scales =
        runs_kernel(base, pointwise::multiply) || runs_kernel(base, pointwise::times);
    if (base->is(Code::transpose)) {
      transposed = !transposed;
    } else if (scales && term::constant_value(base->inputs[1]) == -1.0) {
      sign = -sign;
    } else {
      return false;
    }
    base = Term(base->inputs[0]);
    return true;
  }

  std::uint64_t key() const { return address_of(base.get()) + (transposed ? 1 : 0); }
  Term oriented(const Term& x) const { return transposed ? term::transpose(x) : x; }
  Term without_sign() const { return oriented(base); }
};

SignedTerm peeled(const Term& x) {
  SignedTerm own{x};
  while (own.peel()) {
  }
  return own;
}

/// A product, with the signs of its operands in its own.
struct RealProduct : SignedTerm {
  SignedTerm a;
  SignedTerm b;
};

/// Two products on one support. `sum` adds the second to a sum that has the first, as its term
/// `place`.
struct HalfProduct {
  Term sum;
  Term place;
  RealProduct first;
  RealProduct second;

  bool is_whole_sum() const { return sum->inputs[0] == place; }

  using Key = std::array<std::uint64_t, 6>;
  /// Its own, or that of the other half.
  Key key(bool crosswise) const {
    const bool in_order = first.a.key() < second.a.key();
    const RealProduct& p = in_order ? first : second;
    const RealProduct& q = in_order ? second : first;
    return {codes(p.base->op->code),
            number_of(p.base->op->support()),
            p.a.key(),
            (crosswise ? q : p).b.key(),
            q.a.key(),
            (crosswise ? p : q).b.key()};
  }
  const RealProduct& with(const SignedTerm& a) const {
    return first.a.key() == a.key() ? first : second;
  }
};

class ComplexFusion {
 public:
  ComplexFusion(const Setting& setting, const Terms& roots)
      : setting_(setting),
        steps_(roots, [](const Node& x) { return !x.contains(real_products); }),
        readers_(steps_.size()) {
    steps_.sort_by_age();
    for (const Term& root : roots) ++readers_[steps_.index(root)];
    for (std::size_t k = 0; k < steps_.size(); ++k) {
      for (std::size_t i = 0; i < steps_.arity(k); ++i) ++readers_[steps_.input(k, i)];
      if (steps_.arity(k) > 0 && is_interleaved(steps_[k])) results_.push_back(steps_[k]);
    }
  }

  void join_fours() {
    std::map<HalfProduct::Key, HalfProduct> waiting;
    for (const Term& x : steps_) {
      for (const HalfProduct& own : halves_of(x)) {
        const auto other = waiting.find(own.key(true));
        if (other != waiting.end() && join(other->second, own)) break;
        waiting.insert_or_assign(own.key(false), own);
      }
    }
  }

  void join_twos() {
    std::map<std::pair<std::uint64_t, const Node*>, Term> latest;
    for (const Term& x : steps_) {
      if (!x->is(Code::spmm) || !suits(x)) continue;
      Term& other = latest[{number_of(x->op->support()), x->inputs[0].get()}];
      if (!other || !(join_two(other, x) || join_two(x, other))) other = x;
    }
  }

  /// A result whose parts come from one kernel is that kernel's.
  Terms rewritten(const Terms& roots) {
    if (replacements_.empty()) return roots;
    for (const Term& x : results_) {
      const SignedTerm re = peeled(x->inputs[0]);
      const SignedTerm im = peeled(x->inputs[1]);
      const auto found = wholes_.find({re.base.get(), im.base.get()});
      if (found != wholes_.end() && re.transposed == im.transposed && re.sign > 0 && im.sign > 0)
        replacements_[x.get()] = re.oriented(found->second);
    }
    return rewrite(roots, real_products, [&](const Term& x) {
      const auto found = replacements_.find(x.get());
      return found != replacements_.end() ? found->second : nullptr;
    });
  }

 private:
  bool has_one_reader(const Term& x) const { return readers_[steps_.index(x)] == 1; }

  /// A checkpoint's two copies must add in one order. Operands may have to be interleaved, which
  /// few entries would not repay.
  bool suits(const Term& x) const {
    if ((codes(x->op->code) & real_products) == 0 || taken_.count(x.get()) > 0) return false;
    const Support at = x->op->support();
    const auto fits = [&](const Term& y) { return !setting_.refuses(2 * y->bytes()); };
    const auto repays = [&](const Term& y) { return fits(y) && y->rows <= at.nnz(); };
    return common_members(x->inputs) == 1 && x->scalar != ScalarType::extended &&
           !x->is_recomputed && !x->contains(codes(Code::gate)) && !at.is_whole_rows() && fits(x) &&
           repays(x->inputs[0]) && repays(x->inputs[1]);
  }

  /// The product that only this operand of a sum reads.
  std::optional<RealProduct> addend(const Term& sum, std::size_t input) const {
    SignedTerm own{sum->inputs[input], false,
                   input == 1 && runs_kernel(sum, pointwise::subtract) ? -1.0 : 1.0};
    while (own.base->contains(real_products) && has_one_reader(own.base)) {
      if (own.peel()) continue;
      if (!suits(own.base)) break;
      RealProduct product{own, peeled(own.base->inputs[0]), peeled(own.base->inputs[1])};
      product.sign *= product.a.sign * product.b.sign;
      return product;
    }
    return std::nullopt;
  }

  /// The ways to pair the product that `x` adds with an earlier one. A cotangent may have had other
  /// terms before them, and a few between them.
  std::vector<HalfProduct> halves_of(const Term& x) const {
    std::vector<HalfProduct> halves;
    if (!x->contains(real_products) ||
        (!runs_kernel(x, pointwise::add) && !runs_kernel(x, pointwise::subtract))) {
      return halves;
    }
    const auto second = addend(x, 1);
    if (!second) return halves;
    const auto consider = [&](const Term& sum, std::size_t input) {
      const auto first = addend(sum, input);
      if (first && first->base->op->code == second->base->op->code &&
          first->base->op->support() == second->base->op->support() &&
          first->transposed == second->transposed && first->a.key() != second->a.key() &&
          first->b.key() != second->b.key()) {
        halves.push_back({x, sum->inputs[input], *first, *second});
      }
    };
    constexpr int most_between = 3;
    Term sum = x;
    for (int k = 0; k <= most_between; ++k) {
      const Term before = sum->inputs[0];
      if (!before->contains(real_products) || !runs_kernel(before, pointwise::add) ||
          !has_one_reader(before)) {
        break;
      }
      consider(before, 1);
      sum = before;
    }
    consider(sum, 0);
    return halves;
  }

  /// Whether the two are the parts of one array, in this order. Only speed depends on it.
  bool are_parts(const SignedTerm& re, const SignedTerm& im) const {
    if (re.transposed != im.transposed) return false;
    const Array* x = term::array_of(re.base);
    const Array* y = term::array_of(im.base);
    if (x == nullptr || y == nullptr) return wholes_.count({re.base.get(), im.base.get()}) > 0;
    return x->owner == y->owner && address_of(y->data) == address_of(x->data) + size_of(x->type) &&
           (x->cols == 1 || x->col_stride % 2 == 0) && (x->rows == 1 || x->row_stride % 2 == 0);
  }

  bool are_result(const Term& re, const Term& im) const {
    return std::any_of(results_.begin(), results_.end(), [&](const Term& x) {
      return peeled(x->inputs[0]).base == re && peeled(x->inputs[1]).base == im;
    });
  }

  /// Any of the four products may be called that of the real parts. The best saves most copies.
  bool join(const HalfProduct& p, const HalfProduct& q) {
    if (p.first.sign * p.second.sign * q.first.sign * q.second.sign > 0) return false;
    for (const RealProduct* each : {&p.first, &p.second}) {
      if (taken_.count(each->base.get()) > 0) return false;
    }
    int best = -1;
    const HalfProduct* re = &p;
    const RealProduct* of_reals = &p.first;
    for (const HalfProduct* one : {&p, &q}) {
      for (const RealProduct* lead : {&one->first, &one->second}) {
        const RealProduct& last = lead == &one->first ? one->second : one->first;
        const int saved = (are_parts(lead->a, last.a) ? 2 : 0) +
                          (are_parts(lead->b, last.b) ? 4 : 0) +
                          (are_result(one->sum, (one == &p ? q : p).sum) ? 1 : 0);
        if (saved > best) std::tie(best, re, of_reals) = std::tuple(saved, one, lead);
      }
    }
    replace(*re, re == &p ? q : p, *of_reals);
    return true;
  }

  void replace(const HalfProduct& re, const HalfProduct& im, const RealProduct& of_reals) {
    const RealProduct& last = &of_reals == &re.first ? re.second : re.first;
    const auto differs = [&](const SignedTerm& a) { return im.with(a).sign != of_reals.sign; };
    const Term z = term::complex_product(
        *of_reals.base, of_reals.sign,
        {of_reals.a.without_sign(), last.a.without_sign(), differs(last.a)},
        {of_reals.b.without_sign(), last.b.without_sign(), differs(of_reals.a)});
    for (const HalfProduct* own : {&re, &im}) {
      replacements_[own->place.get()] =
          own->first.oriented(term::complex_part(z, own == &re ? 0 : 1));
      replacements_[own->sum.get()] = own->sum->inputs[0];
      taken_.insert({own->first.base.get(), own->second.base.get()});
    }
    if (re.is_whole_sum() && im.is_whole_sum() && re.first.transposed == im.first.transposed)
      wholes_[{re.sum.get(), im.sum.get()}] = re.first.oriented(z);
  }

  bool join_two(const Term& re, const Term& im) {
    const SignedTerm x = peeled(re->inputs[1]);
    const SignedTerm y = peeled(im->inputs[1]);
    if (!suits(re) || !suits(im) || x.sign < 0 || y.sign < 0 || !are_parts(x, y)) return false;
    const Term z =
        term::complex_product(*re, 1, {re->inputs[0], nullptr}, {re->inputs[1], im->inputs[1]});
    replacements_[re.get()] = term::complex_part(z, 0);
    replacements_[im.get()] = term::complex_part(z, 1);
    taken_.insert({re.get(), im.get()});
    wholes_[{re.get(), im.get()}] = z;
    return true;
  }

  const Setting& setting_;
  Ordered<Node> steps_;
  std::vector<int> readers_;
  Terms results_;
  std::set<const Node*> taken_;  // the products that a complex kernel does
  std::map<std::pair<const Node*, const Node*>, Term> wholes_;  // by their parts
  std::map<const Node*, Term> replacements_;
};

}  // namespace

Terms fuse_complex(const Setting& setting, const Terms& roots) {
  if (!setting.options.rewrite || !contain(roots, real_products)) return roots;
  ComplexFusion fusion(setting, roots);
  fusion.join_fours();
  fusion.join_twos();
  return fusion.rewritten(roots);
}

}  // namespace spadix::detail
