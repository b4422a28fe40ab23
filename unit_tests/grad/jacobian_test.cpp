// Jacobians and Hessians against differences of the function's values, and their colours.
#include <cmath>
#include <spadix/formats/structure/colouring.hpp>
#include <spadix/grad/find_root.hpp>
#include <spadix/grad/jacobian.hpp>
#include <spadix/grad/logdet.hpp>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/tensors.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using VectorMap = std::function<Expr(const Expr&)>;
using Numbers = std::vector<double>;
using Places = std::vector<std::pair<int, int>>;

Numbers point_of(int n) {
  Numbers x(n);
  for (int k = 0; k < n; ++k) x[k] = 0.9 + 0.4 * std::sin(1.7 * k + 0.3);
  return x;
}

/// By central differences of values alone.
Mat slopes_of(const VectorMap& f, Numbers x) {
  constexpr double step = 1e-5;
  const auto at = [&] { return evaluated(f(view_of<double>(x))); };
  Mat slopes(static_cast<int>(at().size()), static_cast<int>(x.size()));
  for (int j = 0; j < slopes.cols; ++j) {
    x[j] += step;
    const Numbers above = at();
    x[j] -= 2 * step;
    const Numbers below = at();
    x[j] += step;
    for (int i = 0; i < slopes.rows; ++i) slopes(i, j) = (above[i] - below[i]) / (2 * step);
  }
  return slopes;
}

Csr<double> jacobian_at(const VectorMap& f, const Numbers& x, const spadix::Options& options = {}) {
  return spadix::jacobian(exec(), f, options)(view_of<double>(x));
}
Csr<double> hessian_at(const VectorMap& f, const Numbers& x) {
  return spadix::hessian(exec(), f)(view_of<double>(x));
}
VectorMap gradient_map(const VectorMap& loss) {
  return [=](const Expr& x) { return std::get<0>(spadix::grad(exec(), loss)(x)); };
}
VectorMap jacobian_map(const VectorMap& f) { return spadix::jacobian(exec(), f); }

std::int64_t colours_of(const Csr<double>& matrix, bool is_symmetric = false) {
  using namespace spadix::detail;
  return colouring_of(make_context(exec()), describe(matrix).support.structure, is_symmetric)
      ->count();
}

Coo<double> matrix_at(int rows, int cols, const Places& places) {
  std::vector<int> is;
  std::vector<int> js;
  for (const auto& [i, j] : places) {
    is.push_back(i);
    js.push_back(j);
  }
  return {exec(),
          rows,
          cols,
          view_of<int>(is),
          view_of<int>(js),
          view_of<double>(point_of(static_cast<int>(places.size())))};
}

Coo<double> five_points(int side) {
  Places places;
  for (int k = 0; k < side * side; ++k) {
    places.emplace_back(k, k);
    if (k % side > 0) places.insert(places.end(), {{k, k - 1}, {k - 1, k}});
    if (k >= side) places.insert(places.end(), {{k, k - side}, {k - side, k}});
  }
  return matrix_at(side * side, side * side, places);
}

Expr pick(const Expr& x, const std::vector<int>& indices) {
  return gather(x, 0, view_of<int>(indices));
}

/// Ten triangles in a strip of 12 nodes.
struct Strip {
  Strip() {
    std::vector<int> nodes(30);
    for (int k = 0; k < 30; ++k) nodes[k] = k / 3 + k % 3;
    list = view_of<int>(nodes);
    Places places;
    for (int k = 0; k < 90; ++k) places.emplace_back(nodes[k / 3], nodes[k / 9 * 3 + k % 3]);
    pattern = matrix_at(12, 12, places);
    Generator random(3);
    own = random_view<Batch<double>>(random, 10, 3, 3);
  }
  Expr local(const Expr& u) const {
    return take_rows(as_column(u),
                     Kokkos::View<int**, Kokkos::LayoutRight, Memory>(list.data(), 10, 3));
  }
  Expr summed(const Expr& parts) const {
    return scatter_add(Expr(Vector<double>("zeros", 12)), 0, list, reshape(parts, {-1}));
  }

  Vector<int> list;
  Coo<double> pattern;
  Batch<double> own;
};

/// Without MUMPS, logdet takes only small dense matrices.
Expr factorable(const Expr& a) { return spadix::detail::has_direct_solver() ? a : to_dense(a); }

/// Of 12 unknowns.
std::vector<std::pair<std::string, VectorMap>> mapped_cases() {
  const Strip s;
  const Expr L = s.pattern;
  const Expr eye = make<Dense<double>>(Mat{{4, 0, 0}, {0, 4, 0}, {0, 0, 4}});
  const Expr D = make<Dense<double>>(Mat{{-1, 1, 0}, {-1, 0.5, 1}});
  const Expr b = view_of<double>(point_of(12));
  Places diagonal;
  for (int k = 0; k < 12; ++k) diagonal.emplace_back(k, k);
  const Expr I = matrix_at(12, 12, diagonal);
  const auto outer = [=](const Expr& u) { return matmul(s.local(u), transpose(sin(s.local(u)))); };
  const VectorMap bratu = [=](const Expr& u) { return matmul(L, u) - 0.5 * exp(u); };
  const VectorMap energy = [=](const Expr& u) { return sum(sqrt(1 + square(matmul(L, u)))); };
  const auto solved = [](const Expr& A, const Expr& rhs) {
    return solve(A, rhs,
                 spadix::SolveOptions{spadix::Krylov::gmres, spadix::Preconditioner::none, 1e-14});
  };
#define CASE(...)                                                    \
  {                                                                  \
#__VA_ARGS__, [=](const Expr& u) -> Expr { return __VA_ARGS__; } \
  }
  return {
      CASE(bratu(u)),
      CASE(u),
      CASE(energy(u)),
      CASE(as_column(u) * sum(u * b)),
      CASE(pow(pick(u, {3, 3, 0}), pick(u, {1, 11, 0}))),
      CASE(concat_rows(slice_rows(u, 1, 12) / slice_rows(u, 0, 11), b)),
      CASE(reshape(softmax(reshape(u, {4, 3}), 1), {-1})),
      CASE(matmul(matmul(with_values(I, u), L), u)),
      CASE(dropout(bratu(u), 0.4, 7)),
      CASE(spadix::checkpoint(bratu)(sin(spadix::checkpoint(bratu)(u) / 9))),
      CASE(solved(L + 40 * I, u * u)),
      CASE(solved(L + with_values(I, 40 * u), b)),
      CASE(s.summed(matmul(Expr(s.own), exp(s.local(u))))),
      CASE(s.summed(matmul(transpose(exp(s.local(u))), Expr(s.own)))),
      CASE(s.summed(matmul(transpose(D), tanh(matmul(D, s.local(u)))))),
      CASE(matmul(assemble(L, Expr(s.own) * reshape(mean(s.local(u), 1), {10, 1, 1})), u)),
      CASE(s.summed(matmul(inv(eye + outer(u)), s.local(u))) * sum(det(outer(u) + eye))),
      CASE(reshape(sum(outer(u) * Expr(s.own), 0), {-1})),
      CASE(reshape(sin(permute(outer(u), {1, 0, 2})), {-1})),
      CASE(reshape(exp(permute(s.local(u), {1, 0, 2})), {-1})),
      CASE(reshape(Expr(s.own) * reshape(slice_rows(u, 0, 9), {3, 3}) * pick(u, {11}), {-1})),
      CASE(reshape(dropout(concat_columns(outer(u), s.own), 0.3, 2), {-1})),
      CASE(reshape(softmax(outer(u), 0), {-1})),
      CASE(reshape(solved(Expr(s.own) + eye, s.local(u * u)), {-1})),
      CASE(reshape(solved(outer(u) + 3 * eye, s.local(u)), {-1})),
      CASE(spadix::find_root([&](const Expr& v) { return 60 * v + bratu(v) - 9 * u; }, u / 9)),
      CASE(u * spadix::logdet(factorable(L + with_values(I, 40 * u)))),
      CASE(gradient_map(energy)(u * u)),
      CASE(gradient_map([=](const Expr& q) { return energy(q * u); })(b)),
      CASE(std::get<1>(spadix::jvp(exec(), bratu)(std::tuple(u), std::tuple(sin(u))))),
      CASE(matmul(jacobian_map(bratu)(u), u)),
      CASE(values(jacobian_map([=](const Expr& v) { return s.summed(sum(outer(v * u), 2)); })(u),
                  L)),
  };
#undef CASE
}

TEST(Jacobian, MatchesDifferences) {
  const Numbers x = point_of(12);
  for (const auto& [text, f] : mapped_cases()) {
    const Mat expected = slopes_of(f, x);
    EXPECT_TRUE(same(elements_of(jacobian_at(f, x)), expected, 2e-7)) << text;
    EXPECT_TRUE(same(elements_of(jacobian_at(f, x, {false})), expected, 2e-7)) << text;
  }
}

TEST(Hessian, MatchesDifferencesOfTheGradientAndIsSymmetric) {
  const Numbers x = point_of(12);
  for (const auto& [text, map] : mapped_cases()) {
    const VectorMap loss = [&f = map](const Expr& u) { return sum(sin(f(u) / 8)); };
    const Mat found = elements_of(hessian_at(loss, x));
    EXPECT_TRUE(same(found, slopes_of(gradient_map(loss), x), 1e-6)) << text;
    EXPECT_TRUE(same(found, transpose(found))) << text;
  }
}

TEST(Jacobian, HasDerivativesInItsArgumentAndInWhatItCaptures) {
  const auto x = view_of<double>(point_of(12));
  const auto cases = mapped_cases();
  for (const int k : {0, 2, 3, 9, 11, 15, 19}) {
    const auto both = [&f = cases[k].second](const Expr& u, const Expr& p) {
      const VectorMap g = [&](const Expr& v) { return f(v * p); };
      const VectorMap loss = [&](const Expr& v) { return sum(square(g(v))); };
      return matmul(jacobian_map(g)(u), p) + 1e-3 * sum(sin(spadix::hessian(exec(), loss)(u) / 99));
    };
    const auto result = spadix::check_gradients(exec(), both)(x, view_of<double>(Numbers(12, 0.7)));
    EXPECT_TRUE(result.passed) << cases[k].first << "\n" << result.report;
  }
}

TEST(Jacobian, GivesTheKnownAnswersInBothPrecisions) {
  const VectorMap f = [](const Expr& x) {
    const auto at = [&](int k) { return slice_rows(x, k, k + 1); };
    return spadix::concat_rows({at(0) * at(1), square(at(1)) + at(2), at(0) * at(2)});
  };
  EXPECT_EQ(values_of(jacobian_at(f, {2, 3, 5})), (Numbers{3, 2, 6, 1, 5, 2}));
  const Csr<float> J = spadix::jacobian(exec(), f)(make<Dense<float>>(Mat{{2}, {3}, {5}}));
  EXPECT_TRUE(same(elements_of(J), Mat{{3, 2, 0}, {0, 6, 1}, {5, 0, 2}}));

  const VectorMap loss = [](const Expr& x) {
    return dot(slice_rows(x, 0, 2), slice_rows(x, 1, 3));
  };
  EXPECT_EQ(values_of(hessian_at(loss, {2, 3, 5})), Numbers(4, 1));
  const Csr<float> H = spadix::hessian(exec(), loss)(make<Dense<float>>(Mat{{2}, {3}, {5}}));
  EXPECT_TRUE(same(elements_of(H), Mat{{0, 1, 0}, {1, 0, 1}, {0, 1, 0}}));
}

TEST(Jacobian, TakesEmptyAndConstantFunctions) {
  const VectorMap squared = [](const Expr& x) { return square(x); };
  EXPECT_EQ(jacobian_at(squared, {}).rows(), 0);
  EXPECT_EQ(values_of(jacobian_at(squared, {3})), Numbers{6});
  const auto none = jacobian_at(
      [](const Expr&) {
        return Expr(view_of<double>({1, 2}));
      },
      {1, 2, 3});
  EXPECT_TRUE(none.rows() == 2 && none.cols() == 3 && none.nnz() == 0);
  EXPECT_EQ(hessian_at([](const Expr& x) { return sum(3 * x); }, {1, 2}).nnz(), 0);
  EXPECT_EQ(values_of(jacobian_at([](const Expr& x) { return x * stop_gradient(x); }, {2, 3})),
            (Numbers{2, 3}));
}

TEST(Jacobian, KeepsAnInfiniteSlopeToItsEntry) {
  const Expr A = make<Csr<double>>(Mat{{1, 2, 0}, {0, 3, 4}});
  const VectorMap f = [&](const Expr& x) { return matmul(A, sqrt(x)); };
  EXPECT_EQ(values_of(jacobian_at(f, {1, 0, 4})), (Numbers{0.5, infinity, infinity, 1}));
  const Numbers J = values_of(jacobian_at(f, {1, -1, 4}));
  EXPECT_TRUE(J[0] == 0.5 && std::isnan(J[1]) && std::isnan(J[2]) && J[3] == 1);
  const VectorMap total = [](const Expr& x) { return sum(sqrt(x)); };
  Numbers x(9, 1);
  Numbers expected(9, 0.5);
  x[4] = 0;
  expected[4] = infinity;
  EXPECT_EQ(values_of(jacobian_at(total, x)), expected);
}

TEST(Jacobian, RunsCustomOps) {
  using Op = spadix::CustomOp<double>;
  const auto write = [](const Op::Output& out, const Op::Input& x, const Op::Input& v, double c) {
    Kokkos::fence();
    Numbers all = values_of(x);
    const Numbers factors = values_of(v);
    for (std::size_t k = 0; k < all.size(); ++k) all[k] *= c * factors[k];
    set_values(out, all);
  };
  Op op("squared");
  op.forward = [=](const Exec&, const Op::Inputs& x, const Op::Output& y) {
    write(y, x[0], x[0], 1);
  };
  op.tangent = [=](const Exec&, const Op::Inputs& x, const Op::Inputs& v, const Op::Output& dy) {
    write(dy, x[0], v[0], 2);
  };
  const Strip s;
  const VectorMap f = [&](const Expr& u) { return s.summed(op(s.local(op(u)))) * sin(u); };
  for (const bool is_pointwise : {false, true}) {
    op.is_pointwise = is_pointwise;
    op.adjoint = [=](const Exec&, const Op::Inputs& x, const Op::Input& dy, const Op::Outputs& dx) {
      write(dx[0], x[0], dy, 2);
    };
    EXPECT_TRUE(same(elements_of(jacobian_at(f, point_of(12))), slopes_of(f, point_of(12)), 1e-8));
  }
}

/// The colours of the Jacobian of A x^2 / 2, which is checked.
std::int64_t colours_for(const Coo<double>& A) {
  const auto x = view_of<double>(point_of(static_cast<int>(A.cols())));
  const Csr<double> J =
      jacobian_at([&](const Expr& u) { return matmul(A, u * u / 2); }, values_of(x));
  EXPECT_TRUE(
      near(values_of(J), values_of(spadix::evaluate<Csr<double>>(exec(), Expr(A) * x)), 1e-14));
  return colours_of(J);
}

TEST(Colouring, TakesFewColours) {
  EXPECT_EQ(colours_for(five_points(30)), 5);
  constexpr int n = 20'000;
  Places arrow{{0, 0}};
  Places wide;
  Places spokes;  // many long rows, which share one column
  Places random;
  for (int k = 1; k < n; ++k) {
    arrow.insert(arrow.end(), {{0, k}, {k, 0}, {k, k}});
    wide.insert(wide.end(), {{k % 3, k}, {3, k}});
    spokes.insert(spokes.end(), {{k % 100, k}, {k % 100, 0}});
    random.emplace_back(k * 7919 % 157, k * 31 % 1009 % 211);
  }
  EXPECT_EQ(colours_for(matrix_at(n, n, arrow)), 3);
  EXPECT_EQ(colours_for(matrix_at(4, n, wide)), 2);
  EXPECT_EQ(colours_for(matrix_at(100, n, spokes)), 2);
  EXPECT_GT(colours_for(matrix_at(157, 211, random)), 128);
}

TEST(Hessian, TakesDenseRowsFromSymmetry) {
  static constexpr int n = 40;
  const VectorMap loss = [](const Expr& x) {
    const Expr rest = slice_rows(x, 2, n);
    return sum(sin(rest * pick(x, {0})) * exp(pick(x, {1}))) +
           dot(square(slice_rows(x, 1, n)), slice_rows(x, 0, n - 1));
  };
  const Csr<double> H = hessian_at(loss, point_of(n));
  EXPECT_TRUE(same(elements_of(H), slopes_of(gradient_map(loss), point_of(n)), 1e-8));
  EXPECT_EQ(colours_of(H, true), 5);
}

TEST(Jacobian, KeepsItsPatternAndAllocatesNothingInALoop) {
  const Coo<double> L = five_points(12);
  const VectorMap f = [&](const Expr& u) { return matmul(L, u * u) - exp(u); };
  const auto jacobian = spadix::jacobian(exec(), f);
  const auto u = view_of<double>(point_of(144));
  const auto first = jacobian(u).pattern();
  for (int k = 0; k < 5; ++k) jacobian(u);
  fill(u, 0.25);
  const Csr<double> expected = jacobian_at(f, values_of(u));
  Csr<double> J;
  {
    const Recorder recorder;
    J = jacobian(u);
    EXPECT_THAT(recorder.allocations, testing::IsEmpty());
    EXPECT_THAT(recorder.kernels, testing::Not(testing::Contains(testing::HasSubstr("pattern"))));
    EXPECT_LE(recorder.kernels.size(), 10);
  }
  EXPECT_TRUE(J.pattern() == first);
  EXPECT_EQ(values_of(J), values_of(expected));
  EXPECT_THAT(spadix::explain(exec(), jacobian(Expr(u))), testing::HasSubstr("5 x 144 x 1"));
}

TEST(Jacobian, SetsUpASolveOnceForAllColours) {
  const Strip s;
  spadix::SolveOptions options{spadix::Krylov::gmres, spadix::Preconditioner::ilu};
  options.report = std::make_shared<spadix::SolveReport>();
  const Expr A = with_values(s.pattern, sin(7 * values(s.pattern)));
  jacobian_at([&](const Expr& u) { return square(solve(A, u, options)); }, point_of(12));
  EXPECT_EQ(options.report->setups, 1);
}

TEST(Jacobian, SplitsASweepThatWouldBeTooLarge) {
  const Expr weights = view_of<double>(point_of(60));
  spadix::Options strict;
  strict.max_dense_bytes = 0;
  for (const bool is_batch : {false, true}) {
    const VectorMap f = [&](const Expr& u) {
      Expr total = 0;
      for (int k = 0; k < 7; ++k) total = total + (k + 1) * slice_rows(u, k, k + 94) / 20;
      if (!is_batch) return sum(sin(as_column(total) * weights), 1);
      return reshape(matmul(sin(reshape(total, {94, 1, 1}) * weights), weights), {-1});
    };
    EXPECT_TRUE(same(elements_of(jacobian_at(f, point_of(100), strict)),
                     slopes_of(f, point_of(100)), 1e-8));
  }
}

TEST(Jacobian, NestsInALoopWithCheckpointsAndInALaterPullback) {
  const Expr L = five_points(2);
  const auto steps = [&](const Expr& p, bool forgets) {
    const VectorMap f = [&](const Expr& v) { return matmul(L, v * v) + 9 * v - p; };
    const VectorMap step = [&](const Expr& v) { return v - solve(jacobian_map(f)(v), f(v)); };
    Expr u = p;
    for (int k = 0; k < 3; ++k) u = forgets ? spadix::checkpoint(step)(u) : step(u);
    return u;
  };
  const Numbers p = point_of(4);
  const Mat expected = sum(slopes_of([&](const Expr& q) { return steps(q, false); }, p), 0);
  for (const bool forgets : {false, true}) {
    const auto found = pulled_back([&](const Exprs& x) { return steps(x[0], forgets); },
                                   {view_of<double>(p)}, view_of<double>(Numbers(4, 1)));
    EXPECT_TRUE(near(found[0], expected.elements, 1e-8));
  }
}

TEST(Jacobian, RefusesWhatItCannotDo) {
  const VectorMap same_vector = [](const Expr& x) { return x; };
  EXPECT_ERROR(jacobian_map(same_vector)(Dense<double>("x", 2, 3)), "reshape(x, {-1})");
  EXPECT_ERROR(jacobian_at(
                   [](const Expr& x) {
                     return reshape(x, {2, 2});
                   },
                   point_of(4)),
               "the result is 2 x 2");
  EXPECT_ERROR(hessian_at(same_vector, {1, 2}), "must be a scalar");
  EXPECT_ERROR(evaluated(jacobian_map(same_vector)(matrix_at(2, 1, {{0, 0}}))), "is sparse");
  EXPECT_ERROR(jacobian_at([](const Expr& x) { return x * sum(x); }, Numbers(100'000)),
               "jacobian: refusing");

  // Few entries, but in a triangle, which needs as many colours by rows as by columns.
  constexpr int n = 400'000;
  Places blocks;
  for (int k = 0; k < 600; ++k) {
    for (int i = 0; i < k; ++i) blocks.emplace_back(k, i);
  }
  const Coo<double> A = matrix_at(n, n, blocks);
  EXPECT_ERROR(jacobian_at([&](const Expr& x) { return matmul(A, x); }, Numbers(n)), "colours");
}

}  // namespace
}  // namespace test

namespace own_names {
namespace {

template <class Function>
int jacobian(const test::Exec& /*exec*/, const Function& /*f*/) {
  return 1;
}
int hessian(const spadix::Expr& /*a*/, const spadix::Expr& /*b*/) { return 2; }

}  // namespace
}  // namespace own_names

namespace test {
namespace {

TEST(Jacobian, YieldsToAProgramsOwnFunctions) {
  using own_names::hessian;
  using own_names::jacobian;
  using spadix::hessian;
  using spadix::jacobian;
  const auto x = view_of<double>({1});
  EXPECT_EQ(jacobian(Exec(), VectorMap()), 1);
  EXPECT_EQ(hessian(x, x), 2);
}

}  // namespace
}  // namespace test
