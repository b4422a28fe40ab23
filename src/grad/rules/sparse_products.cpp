// The product of two sparse matrices. With its adjoints it is one op in three roles.
#include <spadix/error.hpp>
#include <spadix/formats/structure/product.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/ops/products/spgemm.hpp>

namespace spadix::detail {
namespace {

using Supports = std::array<Support, 3>;

Term spgemm_term(const Supports& supports, const std::array<Term, 3>& values, std::size_t target);

/// The inputs are the values of the two matrices after the target, cyclically.
struct Spgemm final : KernelOp {
  Spgemm(Supports all, std::size_t its_target) : supports(std::move(all)), target(its_target) {}
  const char* name() const override { return target == 2 ? "spgemm" : "spgemm_adjoint"; }
  Support support() const override { return supports[target]; }

  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    const auto values = in_roles(target, out, in[0], in[1]);
    spgemm(ctx, {{{supports[0], values[0]}, {supports[1], values[1]}, {supports[2], values[2]}}},
           target);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    return spgemm_term(supports, in_roles(target, g, self->inputs[0], self->inputs[1]),
                       (target + 1 + input) % 3);
  }

  Supports supports;
  std::size_t target;
};

Term spgemm_term(const Supports& supports, const std::array<Term, 3>& values, std::size_t target) {
  return make_term<Spgemm>({values[(target + 1) % 3], values[(target + 2) % 3]}, 1,
                           supports[target].nnz(), supports, target);
}

}  // namespace

Value sparse_product(const Setting& setting, const Value& a, const Value& b) {
  const auto at = [a, b](const Support& mask) {
    return spgemm_term({a.support, b.support, mask}, {a.term, b.term}, 2);
  };
  const auto build = [=] {
    const Support support = product_support(setting.ctx, a.support, b.support, [&](Offset entries) {
      const double bytes =
          static_cast<double>(entries) * static_cast<double>(size_of(setting.type));
      if (!setting.refuses(bytes)) return;
      setting.refuse("matmul",
                     join("a sparse product of ", a.rows(), " x ", b.cols(), " with at least ",
                          entries, " entries"),
                     bytes);
    });
    return Value{at(support), support};
  };
  return {
      nullptr, {}, nullptr, std::make_shared<LazyValue>(LazyValue{a.rows(), b.cols(), at, build})};
}

}  // namespace spadix::detail
