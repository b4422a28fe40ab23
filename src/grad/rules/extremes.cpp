#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/extremes.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/grad/rules/shapes.hpp>
#include <spadix/grad/rules/sums.hpp>
#include <spadix/ops/pointwise/reduce.hpp>
#include <spadix/ops/products/max_product.hpp>

namespace spadix::detail {
namespace term {
namespace {

constexpr Rule equal_rule{pointwise::equal, Kind::other, nullptr, nullptr};

Term shared_among(const Term& g, const Term& ties) {
  return over(g, maximum(ties, filled_like(ties, 1)));
}

struct Peak final : KernelOp {
  Peak() : KernelOp(Code::peak) {}
  const char* name() const override { return "max"; }
  Attributes attributes() const override { return {}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    peak(ctx, in[0], out);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t) const override {
    const Term& x = self->inputs[0];
    const Term hits = apply(equal_rule, {x, broadcast(self, x->rows, x->cols)});
    const Term ties = sum(hits, {self->rows != x->rows, self->cols != x->cols});
    return keep_if(broadcast(shared_among(g, ties), x->rows, x->cols), hits);
  }
  void tell_reach(const Node& self, std::size_t, Reach& reach) const override {
    reach.along({self.rows == 1, self.cols == 1});
  }
};

/// Terms shaped like the values of a, like x and like y, as in ops/max_product.hpp.
using ProductTerms = std::array<Term, 3>;

Term winners(const Support& support, const ProductTerms& product, const ProductTerms& factors,
             std::size_t target);

/// The inputs are the product's three terms, then the factors other than the target, cyclically.
struct Winners final : SupportOp, AddsMembers {
  Winners(const Support& support, std::size_t its_target)
      : SupportOp(support), target(its_target) {}
  const char* name() const override { return "winners"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {number_of(support()), target}; }

  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    sum_winners(ctx, support(), {in[0], in[1], in[2]}, in_roles(target, out, in[3], in[4]), target);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    const Terms& in = self->inputs;
    return winners(support(), {in[0], in[1], in[2]}, in_roles(target, g, in[3], in[4]),
                   (target + input - 2) % 3);
  }
  bool has_derivative(std::size_t input) const override { return input >= 3; }
  void tell_reach(const Node&, std::size_t input, Reach& reach) const override {
    reach.product(support(), target, (target + input - 2) % 3);
  }

  std::size_t target;
};

Term winners(const Support& support, const ProductTerms& product, const ProductTerms& factors,
             std::size_t target) {
  return make_term<Winners>(
      {product[0], product[1], product[2], factors[(target + 1) % 3], factors[(target + 2) % 3]},
      product[target]->rows, product[target]->cols, support, target);
}

struct MaxProduct final : SupportOp {
  using SupportOp::SupportOp;
  const char* name() const override { return "max_product"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {number_of(support())}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    max_product(ctx, {support(), in[0]}, in[1], out);
  }
  Term prepared(const Term& self, const Term& g) const override {
    const Term& a = self->inputs[0];
    const Term& x = self->inputs[1];
    return shared_among(
        g, winners(support(), {a, x, self}, {filled_like(a, 1), filled_like(x, 1)}, 2));
  }
  Term adjoint(const Term& self, const Term& share, std::size_t input) const override {
    const Terms& in = self->inputs;
    return winners(support(), {in[0], in[1], self}, {in[0], in[1], share}, input);
  }
  void tell_reach(const Node&, std::size_t input, Reach& reach) const override {
    reach.product(support(), 2, input);
  }
};

}  // namespace
}  // namespace term

Term peaks_of(const Value& x, Axes axes) {
  if (x.support && axes.rows != axes.cols) {
    if (axes.rows) return term::transpose(peaks_of(transposed_value(x), {false, true}));
    return max_product_of(x, term::constant(1, x.term->scalar, x.cols(), 1));
  }
  const Offset rows = axes.rows ? 1 : x.rows();
  const Offset cols = axes.cols ? 1 : x.cols();
  if (rows == x.term->rows && cols == x.term->cols) return x.term;
  return make_term<term::Peak>({x.term}, rows, cols);
}

Term max_product_of(const Value& a, const Term& x) {
  return make_term<term::MaxProduct>({a.term, x}, a.rows(), x->cols, a.support);
}

}  // namespace spadix::detail
