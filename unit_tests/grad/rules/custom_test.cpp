#include <spadix/grad/transforms.hpp>

#include "grad/table/simulation_ops.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

using testing::ElementsAre;
using Op = spadix::CustomOp<double>;

void difference(const Exec& exec, const Op::Inputs& in, const Op::Output& y) {
  const auto& x = in[0];
  Kokkos::parallel_for(
      "test", Kokkos::RangePolicy<Exec>(exec, 0, y.size()),
      KOKKOS_LAMBDA(int k) { y(k, 0) = x(k + 1, 0) - x(k, 0); });
}

void difference_adjoint(const Exec& exec, const Op::Inputs& /*x*/, const Op::Input& dy,
                        const Op::Outputs& out) {
  const auto& dx = out[0];
  Kokkos::parallel_for(
      "test", Kokkos::RangePolicy<Exec>(exec, 0, dy.size()), KOKKOS_LAMBDA(int k) {
        Kokkos::atomic_add(&dx(k + 1, 0), dy(k, 0));
        Kokkos::atomic_add(&dx(k, 0), -dy(k, 0));
      });
}

TEST(CustomOp, WithTwoKernelsAndAShapeOfItsOwnComposes) {
  Op op("difference");
  op.shape = [](const Exprs& x) { return std::vector<std::int64_t>(1, x[0].extent(0) - 1); };
  op.forward = difference;
  op.adjoint = difference_adjoint;
  const auto f = [&](const Expr& a) { return sum(square(op(op(sum(a, 1))))); };
  const auto A = make<Csr<double>>(Mat{{1, 0}, {0, 2}, {4, 4}});
  const auto [value, dA] = spadix::value_and_grad(exec(), f)(A);
  EXPECT_EQ(value, 25);
  EXPECT_THAT(values_of(dA), ElementsAre(10, -20, 10, 10));

  EXPECT_ERROR(spadix::jvp(exec(), f)(std::tuple(A), std::tuple(A)),
               "spadix::difference: forward mode and second order need the op's `tangent`");
  EXPECT_ERROR(spadix::hvp(exec(), f)(std::tuple(A), std::tuple(A)), "second order need");
  EXPECT_ERROR(evaluated(op(A)), "operand 0 is sparse: pass values(A) or to_dense(A)");
  EXPECT_ERROR(spadix::evaluate<float>(exec(), sum(op(view_of<float>({1, 2})))),
               "the op takes double");
  EXPECT_ERROR(op(Vector<double>("empty", 0)), "none negative");
}

TEST(CustomOp, NamesTheDerivativeThatItLacks) {
  Op op = scaled_cube_op<double>();
  const std::function<Expr(const Expr&)> f = [&](const Expr& x) { return op(x, 2.0); };
  const auto slope = [&](const Expr& x) { return std::get<0>(spadix::grad(exec(), f)(x)); };
  const auto curvature = [&](const Expr& x) { return std::get<0>(spadix::grad(exec(), slope)(x)); };
  EXPECT_THAT(evaluated(curvature(3)), ElementsAre(36));
  EXPECT_ERROR(spadix::grad(exec(), curvature)(3.0), "define no derivative beyond");
  op.curvature = nullptr;
  EXPECT_ERROR(evaluated(curvature(3)), "second order needs the op's `curvature`");
  op.adjoint = nullptr;
  EXPECT_ERROR(evaluated(slope(3)), "reverse mode needs the op's `adjoint`");
  EXPECT_THAT(evaluated(f(3)), ElementsAre(54));
}

}  // namespace
}  // namespace test
