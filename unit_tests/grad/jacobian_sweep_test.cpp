// How the colours of a Jacobian go through its function, and what that keeps in memory.
#include <cmath>
#include <memory>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/tensors.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using SweptMap = std::function<Expr(const Expr&)>;

Vector<double> sweep_point(int n) {
  std::vector<double> x(n);
  for (int k = 0; k < n; ++k) x[k] = 1 + 0.5 * std::sin(0.7 * k);
  return view_of<double>(x);
}

double sweep_gap(const Expr& a, const Expr& b) { return evaluated(norm(a - b) / norm(b))[0]; }

TEST(JacobianSweep, KeepsOnlyTheEntriesOfEachGroupOfColours) {
  // Both have a dense block, which takes as many colours as it has columns.
  static constexpr int n = 4'000;
  static constexpr int block = 20;
  const Expr wide = sweep_point(12);
  const SweptMap head = [](const Expr& x) { return slice_rows(x, 0, block); };
  const SweptMap spread = [&](const Expr& x) { return sum(square(as_column(x) * wide), 1); };
  const SweptMap f = [&](const Expr& x) {
    return spread(x) + concat_rows(head(x) * sum(head(x)), slice_rows(x, block, n));
  };
  const SweptMap loss = [&](const Expr& x) { return sum(spread(x)) + exp(mean(head(x))); };
  spadix::Options strict;
  strict.max_dense_bytes = 1 << 20;
  const auto x = sweep_point(n);

  const auto jacobian = spadix::jacobian(exec(), f, strict);
  const Csr<double> J = jacobian(x);
  EXPECT_TRUE(near(values_of(J), values_of(spadix::jacobian(exec(), f)(x)), 1e-14));
  EXPECT_TRUE(near(values_of(spadix::hessian(exec(), loss, strict)(x)),
                   values_of(spadix::hessian(exec(), loss)(x)), 1e-14));
  const std::string plan = spadix::explain(exec(), jacobian(Expr(x)), strict);
  EXPECT_THAT(plan, testing::HasSubstr("seeds"));
  EXPECT_THAT(plan, testing::Not(testing::HasSubstr("1 x 80000")));

  for (int k = 0; k < 3; ++k) jacobian(x);
  {
    const Recorder recorder;
    jacobian(x);
    EXPECT_THAT(recorder.allocations, testing::IsEmpty());
  }

  const SweptMap root = [&](const Expr& b) {
    return spadix::find_root([&](const Expr& u) { return f(u) - b; }, 1.1 * Expr(x));
  };
  EXPECT_LT(sweep_gap(spadix::evaluate<Vector<double>>(exec(), root(f(x)), strict), x), 1e-7);
}

TEST(JacobianSweep, ComputesACostlySlopeOnceForAllColours) {
  const SweptMap f = [](const Expr& x) {
    return slice_rows(sin(x), 0, 49) + slice_rows(tanh(x), 1, 50);
  };
  const std::string plan =
      spadix::explain(exec(), spadix::jacobian(exec(), f)(Expr(sweep_point(50))));
  EXPECT_THAT(plan, testing::HasSubstr("sin_adjoint"));
  EXPECT_THAT(plan, testing::Not(testing::ContainsRegex(" 2 x [^\n]*(sin|tanh)_adjoint")));
}

TEST(JacobianSweep, TakesSmallDeterminantsWithoutElimination) {
  for (const int order : {2, 3}) {
    const SweptMap loss = [=](const Expr& x) { return sum(det(reshape(x, {9, order, order}))); };
    const auto x = sweep_point(9 * order * order);
    const Expr slopes = std::get<0>(spadix::grad(exec(), loss)(Expr(x)));
    const auto hessian = spadix::hessian(exec(), loss);
    hessian(x);
    const Recorder recorder;
    const Csr<double> H = hessian(x);
    if (!uses_teams() && !spadix::detail::make_context(exec()).on_device()) {
      EXPECT_THAT(recorder.kernels, testing::Contains("spadix::fused::members"));
      EXPECT_THAT(recorder.kernels, testing::Not(testing::Contains("spadix::det::members")));
    }
    // The cofactors are homogeneous.
    EXPECT_LT(sweep_gap(matmul(H, x), (order - 1) * slopes), 1e-14);
  }
}

TEST(JacobianSweep, KeepsEachMemberWithItsOwnSetUp) {
  const Expr diagonal = make<Dense<double>>(Mat{{3, 0, 0}, {0, 9, 0}, {0, 0, 15}});
  const auto matrices = [&](const Expr& x) {
    const Expr a = reshape(x, {2, 3, 3});
    return a + transpose(a) + diagonal;
  };
  const auto x = sweep_point(18);
  const Expr v = sin(9 * Expr(x));
  spadix::LstsqOptions options;
  options.report = std::make_shared<spadix::SolveReport>();
  const SweptMap modes = [&](const Expr& u) {
    return reshape(spadix::eigsh(matrices(u), 2).second, {-1});
  };
  const SweptMap fits = [&](const Expr& u) {
    return reshape(sin(spadix::lstsq(matrices(x), reshape(u, {2, 3, 3}), options)), {-1});
  };
  for (const SweptMap* f : {&modes, &fits}) {
    const Expr slope = ((*f)(x + 1e-5 * v) - (*f)(x - 1e-5 * v)) / 2e-5;
    EXPECT_LT(sweep_gap(matmul(spadix::jacobian(exec(), *f)(x), v), slope), 1e-7);
  }
  spadix::jacobian(exec(), fits)(x);
  EXPECT_EQ(options.report->setups, 2);
}

TEST(JacobianSweep, TakesAFunctionThatCannotBeCopied) {
  auto f = [factor = std::make_unique<double>(3)](const auto& x) { return *factor * x; };
  EXPECT_THAT(values_of(spadix::jacobian(exec(), std::move(f))(sweep_point(2))), testing::Each(3));
}

TEST(JacobianSweep, TakesAnOpWithOnlyAnAdjointByRows) {
  using Op = spadix::CustomOp<double>;
  const auto write = [](const Op::Output& out, const Op::Input& x, const Op::Input& v, double c) {
    Kokkos::fence();
    std::vector<double> all = values_of(x);
    const std::vector<double> factors = values_of(v);
    for (std::size_t k = 0; k < all.size(); ++k) all[k] *= c * factors[k];
    set_values(out, all);
  };
  Op op("squared");
  op.is_pointwise = true;
  op.forward = [=](const Exec&, const Op::Inputs& x, const Op::Output& y) {
    write(y, x[0], x[0], 1);
  };
  op.adjoint = [=](const Exec&, const Op::Inputs& x, const Op::Input& dy, const Op::Outputs& dx) {
    write(dx[0], x[0], dy, 2);
  };
  const auto with = [](const SweptMap& g) -> SweptMap {
    return [=](const Expr& x) {
      const std::int64_t n = x.extent(0);
      return g(slice_rows(x, 1, n) + 2 * slice_rows(x, 0, n - 1)) * slice_rows(x, 0, 1);
    };
  };
  const SweptMap built_in = [](const Expr& x) { return square(x); };
  const auto x = sweep_point(9);
  EXPECT_TRUE(near(values_of(spadix::jacobian(exec(), with(op))(x)),
                   values_of(spadix::jacobian(exec(), with(built_in))(x)), 1e-14));
  EXPECT_ERROR(spadix::jacobian(exec(), with(op))(sweep_point(50'000)), "`tangent`");

  const SweptMap residual = [&](const Expr& u) { return op(u) - square(Expr(x)); };
  EXPECT_LT(sweep_gap(spadix::find_root(residual, 2 * Expr(x)), x), 1e-7);
}

}  // namespace
}  // namespace test
