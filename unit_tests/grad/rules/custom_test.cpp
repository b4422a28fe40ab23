#include <spadix/grad/checkpoint.hpp>
#include <spadix/grad/eager.hpp>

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

/// y = a exp(b). Its derivatives read b only through y, which is x[2].
Op scaled_exponential(int* forwards) {
  using In = const Op::Inputs&;
  Op op("scaled_exponential");
  op.passes_result = true;
  op.forward = [forwards](const Exec& on, In x, const Op::Output& y) {
    EXPECT_EQ(x.size(), 2U);
    ++*forwards;
    spadix::convert(on, x[0] * spadix::exp(x[1]), y);
  };
  op.adjoint = [](const Exec& on, In x, const Op::Input& dy, const Op::Outputs& dx) {
    EXPECT_EQ(dx.size(), 2U);
    spadix::convert(on, Expr(dy) * x.at(2) / x[0], dx[0]);
    spadix::convert(on, Expr(dy) * x[2], dx[1]);
  };
  op.tangent = [](const Exec& on, In x, In v, const Op::Output& dy) {
    EXPECT_EQ(v.size(), 2U);
    spadix::convert(on, (Expr(v[0]) / x[0] + v[1]) * x.at(2), dy);
  };
  op.curvature = [](const Exec& on, In x, const Op::Input& dy, In v, const Op::Outputs& h) {
    const Expr weighted = Expr(dy) * x.at(2);
    spadix::convert(on, weighted * v[1] / x[0], h[0]);
    spadix::convert(on, weighted * (Expr(v[0]) / x[0] + v[1]), h[1]);
  };
  return op;
}

TEST(CustomOp, PassesItsResultToEveryDerivative) {
  int forwards = 0;
  const Op op = scaled_exponential(&forwards);
  const auto a = view_of<double>({2, -3});
  const auto b = view_of<double>({0.5, 1});
  const auto by_op = [&](const Expr& p, const Expr& q) { return op(p, q); };
  const auto figures = [&](const std::function<Expr(const Expr&, const Expr&)>& f) {
    const auto loss = [&](const Expr& p, const Expr& q) { return sum(square(f(p, q))); };
    const auto slope = [&](const Expr& p, const Expr& q) {
      return std::get<1>(spadix::jvp(exec(), loss)(std::tuple(p, q), std::tuple(b, a)));
    };
    const auto [da, db] = spadix::grad(exec(), loss)(a, b);
    const auto [ha, hb] = spadix::hvp(exec(), loss)(std::tuple(a, b), std::tuple(b, a));
    const auto [sa, sb] = spadix::grad(exec(), slope)(a, b);
    return evaluated(spadix::concat_columns({da, db, ha, hb, sa, sb}) / slope(a, b));
  };
  const auto expected = figures([](const Expr& p, const Expr& q) { return p * exp(q); });
  EXPECT_TRUE(near(figures(by_op), expected, 1e-13));
  EXPECT_TRUE(near(figures(spadix::checkpoint(by_op)), expected, 1e-13));

  // The pullback has its own copy of y.
  forwards = 0;
  const auto [y, pullback] = spadix::vjp(exec(), by_op)(a, b);
  const std::vector<double> result = values_of(y);
  fill(y, 0);
  EXPECT_EQ(values_of(std::get<1>(pullback(view_of<double>({1, 1})))), result);
  spadix::value_and_grad(exec(), [&](const Expr& p) { return sum(op(p, b)); })(a);
  EXPECT_EQ(forwards, 2);
}

/// x^3 s, which notes the length of the longest view that any kernel gets.
Op watched_cube(std::size_t* longest) {
  Op op = pointwise_cube_op<double>();
  const auto watch = [longest](auto& kernel) {
    kernel = [longest, inner = kernel](const Exec& on, const Op::Inputs& x, const auto&... rest) {
      *longest = std::max(*longest, x[0].size());
      for (const Op::Input& operand : x) EXPECT_EQ(operand.extent(0), x[0].size());
      inner(on, x, rest...);
    };
  };
  watch(op.forward);
  watch(op.adjoint);
  watch(op.tangent);
  watch(op.curvature);
  return op;
}

TEST(PointwiseCustomOp, RunsOnlyWhereItIsReadInEveryMode) {
  constexpr int n = 20'000;
  Generator random(1);
  const Expr U = make<Dense<double>>(random.matrix(n, 2));
  const Expr w = make<Vector<double>>(random.sample(Form::vector, 1, n));
  const Expr M = expr_of({Form::coo, n, n, {0, 5, 5, n - 1}, {7, 1, n - 1, 3}, {1, 2, -3, 4}, {}});
  const Expr column = make<Csr<double>>(random.sample(Form::csr, n, 1, 1));
  using Binary = std::function<Expr(const Expr&, const Expr&)>;
  const auto figures = [&](const Binary& cube) {
    const auto all = [&](const Expr& u) { return cube(matmul(u, transpose(u)), w); };
    const auto loss = [&](const Expr& u) { return sum(square(M * all(u))); };
    const auto at = std::tie(U);
    return evaluated(
        spadix::concat_columns({sum(std::get<0>(spadix::grad(exec(), loss)(U)), 0),
                                sum(std::get<0>(spadix::hvp(exec(), loss)(at, at)), 0),
                                values(std::get<1>(spadix::jvp(exec(), all)(at, at)), M),
                                sum(std::get<0>(std::get<1>(spadix::vjp(exec(), all)(U))(M)), 0),
                                values(M * cube(matmul(column, transpose(column)), 2), M)}));
  };
  const auto expected = figures([](const Expr& x, const Expr& s) { return pow(x, 3) * s; });
  for (const bool passes_result : {false, true}) {
    std::size_t longest = 0;
    Op op = watched_cube(&longest);
    op.passes_result = passes_result;
    EXPECT_TRUE(near(figures(op), expected, 1e-13));
    EXPECT_EQ(longest, 4U);
  }
}

TEST(PointwiseCustomOp, IsSparseOnTheUnionOfTheOperandsWhoseZerosItKeeps) {
  const Expr A = make<Csr<double>>(Mat{{2, 0, 0}, {0, 1, 0}});
  const Expr B = make<Coo<double>>(Mat{{3, 0, 5}, {0, 0, 0}});
  const auto stored_by = [&](const std::vector<int>& operands, const Expr& a, const Expr& b) {
    Op op = pointwise_cube_op<double>();
    op.keeps_zeros_of = operands;
    return evaluated(stored::map(op(a, b), [](const Expr& y) { return y + 1; }));
  };
  EXPECT_THAT(stored_by({0}, A, B), ElementsAre(25, 0, 0, 0, 1, 0));
  EXPECT_THAT(stored_by({1}, A, B), ElementsAre(25, 0, 1, 0, 0, 0));
  EXPECT_THAT(stored_by({0, 1}, A, B), ElementsAre(25, 0, 1, 0, 1, 0));
  EXPECT_THAT(stored_by({0, 1}, A, to_dense(B)), ElementsAre(25, 1, 1, 1, 1, 1));
  EXPECT_THAT(stored_by({}, A, B), ElementsAre(25, 1, 1, 1, 1, 1));
  EXPECT_THAT(stored_by({1}, A, take_rows(B, ints({0}))), ElementsAre(25, 0, 1, 1, 0, 1));

  EXPECT_ERROR(stored_by({2}, A, B), "lists operand 2, but the call has operands 0 to 1");
  EXPECT_ERROR(stored_by({0}, A, transpose(B)), "do not broadcast");
  Op op = pointwise_cube_op<double>();
  op.shape = [](const Exprs&) { return std::vector<std::int64_t>(); };
  EXPECT_ERROR(op(A, B), "leave `shape` unset");
  op.is_pointwise = false;
  EXPECT_ERROR(op(A, B), "set `is_pointwise` too");
}

TEST(PointwiseCustomOp, KeepsAnInfiniteSlopeOnTheUnusedSideOutOfDerivatives) {
  const Op op = pointwise_cube_op<double>();
  const auto x = view_of<double>({2, infinity});
  const auto v = view_of<double>({1, 0});
  const auto cube = [&](const Expr& a) { return op(a, 1); };
  const auto loss = [&](const Expr& a) { return sum(where(v, cube(a), 0)); };
  EXPECT_THAT(values_of(std::get<0>(spadix::grad(exec(), loss)(x))), ElementsAre(12, 0));
  EXPECT_THAT(values_of(std::get<1>(spadix::jvp(exec(), cube)(std::tie(x), std::tie(v)))),
              ElementsAre(12, 0));
  EXPECT_THAT(values_of(std::get<0>(spadix::hvp(exec(), loss)(std::tie(x), std::tie(v)))),
              ElementsAre(12, 0));
}

}  // namespace
}  // namespace test
