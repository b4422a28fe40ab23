#include <spadix/grad/passes/squares.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/columns.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/extended.hpp>
#include <spadix/grad/rules/gram.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/members.hpp>
#include <spadix/grad/rules/norms.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/rules/shapes.hpp>

namespace spadix::detail {
namespace {

/// left right^T, or a sparse matrix, which is `left` alone. In double.
struct Summand {
  Value left;
  Value right = {};

  void flip() { left.support ? void(left = transposed_value(left)) : std::swap(left, right); }

  void scale(Scaling scaling) {
    if (left.support || scaling.by->cols == 1) {
      left = scaling.applied_to(left);
    } else {
      scaling.by = term::transpose(scaling.by);
      right = scaling.applied_to(right);
    }
  }

  /// A sum of products is the product of their factors side by side.
  void sum_members(Offset members) {
    if (left.support) {
      left.term = term::member_sum(left.term, members);
      return;
    }
    for (Term* x : {&left.term, &right.term}) {
      *x =
          term::regroup(term::exchange(repeated(*x, members)), 1, (*x)->rows, members * (*x)->cols);
    }
  }
};

class Summands {
 public:
  explicit Summands(const Uses& uses) : uses_(uses) {}

  /// Appends those of `x`, or returns false if it has an operand that is there whole.
  bool take(const Term& x) {
    if (nodes_left_-- <= 0) return false;
    if (x->is(Code::densify)) {
      all_.push_back({widened({x->inputs[0], x->op->support()})});
      return true;
    }
    if (x->is(Code::repeat)) return take(x->inputs[0]);
    if (x->is(Code::broadcast)) {
      const Term& least = x->inputs[0];
      const Term ones = term::constant(1, x->scalar, 1, 1);
      const bool is_column = least->cols == 1;
      take_factors(term::broadcast(is_column ? least : ones, x->rows, 1),
                   term::broadcast(is_column ? ones : least, 1, x->cols));
      return true;
    }
    if (!uses_.is_avoidable(x)) return false;
    if (x->is(Code::gemm)) {
      take_factors(x->inputs[0], x->inputs[1]);
      return true;
    }
    if (x->is(Code::cast)) return take(x->inputs[0]);
    if (x->is(Code::transpose)) return take_changed(x->inputs[0], [](Summand& s) { s.flip(); });
    if (x->is(Code::member_sum))
      return take_changed(x->inputs[0], [&](Summand& s) { s.sum_members(x->inputs[0]->members); });
    if (const auto scaling = scaling_of(x))
      return take_changed(scaling->scaled, [&](Summand& s) { s.scale(*scaling); });
    if (!x->is(Code::pointwise) || term::rule_of(*x).kind != term::Kind::additive) return false;
    const double sign = &term::rule_of(*x).kernel == &pointwise::subtract ? -1 : 1;
    return take(x->inputs[0]) && take_changed(x->inputs[1], [&](Summand& s) {
             s.left.term = term::scale(s.left.term, sign);
           });
  }

  /// The columns of all the left factors, and the entries of all the sparse matrices.
  std::pair<double, double> rank_and_entries() const {
    double rank = 0;
    double entries = 0;
    for (const Summand& s : all_)
      (s.left.support ? entries : rank) += static_cast<double>(s.left.term->cols);
    return {rank, entries};
  }

  LowRankAndSparse joined(const Context& ctx) const {
    LowRankAndSparse e;
    for (const auto& [left, right] : all_) {
      if (left.support) {
        e.sparse = e.sparse.support ? sparse_sum(ctx, e.sparse, left) : left;
      } else {
        e.left = e.left ? term::concat(e.left, left.term) : left.term;
        e.right = e.right ? term::concat(e.right, right.term) : right.term;
      }
    }
    return e;
  }

 private:
  void take_factors(const Term& a, const Term& b) {
    all_.push_back({widened({a, {}}), widened({term::transpose(b), {}})});
  }

  template <class Change>
  bool take_changed(const Term& x, const Change& change) {
    const auto first = static_cast<std::ptrdiff_t>(all_.size());
    if (!take(x)) return false;
    std::for_each(all_.begin() + first, all_.end(), change);
    return true;
  }

  const Uses& uses_;
  std::vector<Summand> all_;
  int nodes_left_ = 64;  // a graph that shares its sums has exponentially many summands
};

Term by_gram(const Setting& setting, const Uses& uses, const Term& e, bool as_norm) {
  // In multiplications of a dense product.
  constexpr double cost_of_a_residual = 32;
  constexpr double cost_in_extended = 24;
  if (!e || !is_worth_avoiding(setting, *e) || !e->contains(codes(Code::gemm))) return nullptr;
  Summands summands(uses);
  if (!summands.take(e)) return nullptr;
  const auto [rank, entries] = summands.rank_and_entries();
  const double of_factors = static_cast<double>(e->rows + e->cols) * rank;
  const bool is_cheaper = setting.refuses(e->bytes())
                              ? of_factors < term::member_size(e)
                              : cost_in_extended * rank * (of_factors + entries) <
                                    term::member_size(e) * (rank + cost_of_a_residual);
  if (rank == 0 || !is_cheaper) return nullptr;
  return squares_by_gram(summands.joined(setting.ctx), as_norm, e->scalar);
}

/// The norm of all the members is that of their norms.
Term norm_of_batch(const Setting& setting, const Uses& uses, const Term& batch) {
  using namespace term;
  const Term each = by_gram(setting, uses, batch, true);
  if (!each) return nullptr;
  const Term norms = widened({each, {}}).term;
  const Term unit = binade(member_sum(norms, batch->members));
  const Term squares = member_sum(square(divide(norms, unit)), batch->members);
  const Term root = sqrt(add(squares, keep_unless(filled_like(squares, 1), squares)));
  return converted(multiply(keep_if(root, squares), unit), batch->scalar);
}

}  // namespace

Term without_squares(const Setting& setting, const Uses& uses, const Term& x) {
  if (!term::is_one_number(x) || uses.of(x) == 0 || x->is_recomputed) return nullptr;
  if (!x->is(Code::sum)) {
    const Term e = operand_of_norm(x);
    const bool is_of_batch = e && e->is(Code::regroup) && e->members == 1;
    return is_of_batch ? norm_of_batch(setting, uses, e->inputs[0])
                       : by_gram(setting, uses, e, true);
  }

  std::vector<Scaling> scalings;
  Term squares = x->inputs[0];
  while (const auto scaling = scaling_of(squares)) {
    if (!term::is_one_number(scaling->by)) return nullptr;
    squares = scalings.emplace_back(*scaling).scaled;
  }
  if (x->scalar != squares->scalar || !uses.is_avoidable(squares)) return nullptr;
  Value total{by_gram(setting, uses, squared_operand(squares), false), {}};
  if (!total.term || scalings.empty()) return total.term;
  total = widened(total);
  for (const Scaling& scaling : scalings) total = scaling.applied_to(total);
  return term::converted(total.term, x->scalar);
}

}  // namespace spadix::detail
