// Common subexpressions, numbers that are no kernels, and plans that are used again.
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using ExprOf = std::function<Expr(const Expr&)>;

int occurrences(const std::string& text, const std::string& word) {
  int count = 0;
  for (std::size_t at = 0; (at = text.find(word, at)) != std::string::npos; ++at) ++count;
  return count;
}

class Merge : public testing::Test {
 protected:
  std::string plan_of(const ExprOf& f, const spadix::Options& options = {}) const {
    return spadix::explain(exec(), f, options)(X);
  }
  std::vector<double> value_and_slopes(const ExprOf& f, const spadix::Options& options) const {
    const auto [value, gradient] = spadix::value_and_grad(exec(), f, options)(X);
    std::vector<double> all = values_of(gradient);
    all.push_back(value);
    return all;
  }

  /// No two are equal, and each differs from a neighbour in one attribute.
  std::vector<ExprOf> near_misses() const {
    using spadix::Reduce;
    namespace stored = spadix::stored;
    const auto memory =
        make<Dense<double>>(Mat{{1, 2, 3, 4}, {5, 6, 7, 8}, {4, 1, 2, 7}, {9, 8, 7, 6}});
    const auto block = [=](int top) {
      return Kokkos::subview(memory, std::pair(top, top + 3), std::pair(0, 3));
    };
    const Csr<double> first = A;
    const auto on = [](const Csr<double>& like, const Expr& x) {
      return with_values(like, values(x, like));
    };
    std::vector<ExprOf> all{[](const Expr& x) { return softmax(x, 0); },
                            [](const Expr& x) { return softmax(x, 1); },
                            [](const Expr& x) { return log_softmax(x, 1); },
                            [](const Expr& x) { return x * norm(x, 0); },
                            [](const Expr& x) { return x * norm(x, 1); },
                            [](const Expr& x) { return x * stored::max(x, 0); },
                            [](const Expr& x) { return x * stored::max(x, 1); },
                            [](const Expr& x) { return x * sum(square(x)) / dot(x, exp(x)); },
                            [](const Expr& x) { return matmul(x, stop_gradient(x)); },
                            [](const Expr& x) { return matmul(stop_gradient(x), x); },
                            [](const Expr& x) { return dropout(x, 0.5, 1); },
                            [](const Expr& x) { return dropout(x, 0.5, 2); },
                            [](const Expr& x) { return dropout(x, 0.25, 2); },
                            [](const Expr& x) { return tanh(1 / (stop_gradient(x) * 0.0)) * x; },
                            [](const Expr& x) { return tanh(1 / (stop_gradient(x) * -0.0)) * x; },
                            [](const Expr& x) { return x * slice_columns(x, 0, 1); },
                            [](const Expr& x) { return x * slice_columns(x, 1, 2); },
                            [=](const Expr& x) { return matmul(block(0), x); },
                            [=](const Expr& x) { return matmul(block(1), x); },
                            [=](const Expr& x) { return matmul(transpose(Expr(block(1))), x); }};
    const Strided<double> turned(memory.data(), Kokkos::LayoutStride(3, 1, 3, 4));
    all.emplace_back([memory, turned](const Expr& x) { return matmul(turned, x); });
    const Csr<double> other = make<Csr<double>>(Mat{{0, 1, 1}, {1, 1, 0}, {0, 1, 0}});
    for (const Csr<double>& S : {A, other.with_values(A.values())}) {
      all.emplace_back([=](const Expr& x) { return matmul(S, x); });
      all.emplace_back([=](const Expr& x) { return matmul(transpose(Expr(S)), x); });
      all.emplace_back([=](const Expr& x) { return S * matmul(x, x); });
      all.emplace_back([=](const Expr& x) { return matmul(S, on(first, x)); });
      all.emplace_back(
          [=](const Expr& x) { return matmul(first, with_values(S, exp(values(x, first)))); });
      all.emplace_back([=](const Expr& x) { return stored::softmax(on(S, x)); });
      all.emplace_back([=](const Expr& x) { return stored::matmul(S, x, Reduce::max); });
      all.emplace_back([=](const Expr& x) { return dropout(on(S, x), 0.5, 3); });
    }
    return all;
  }

  Generator random{1};
  Csr<double> A = make<Csr<double>>(Mat{{1, 0, 2}, {0, 3, 0}, {4, 0, 5}});
  Dense<double> X = make<Dense<double>>(random.matrix(3, 3));
  spadix::Options as_written{false};
};

TEST_F(Merge, RunsARepeatedProductAndItsAdjointOnce) {
  const ExprOf f = [&](const Expr& x) { return sum(tanh(matmul(A, x)) * exp(matmul(A, x))); };
  EXPECT_EQ(occurrences(plan_of(f), "spmm"), 2);
  EXPECT_EQ(occurrences(plan_of(f, as_written), "spmm"), 4);
  EXPECT_TRUE(near(value_and_slopes(f, {}), value_and_slopes(f, as_written), 1e-13));
}

TEST_F(Merge, MakesAnOpThatIsWrittenTwiceCostWhatOneDoes) {
  int k = 0;
  for (const ExprOf& f : near_misses()) {
    const std::string twice = plan_of([&](const Expr& x) { return sum(exp(f(x)) * sin(f(x))); });
    const std::string once = plan_of([&](const Expr& x) {
      const Expr y = f(x);
      return sum(exp(y) * sin(y));
    });
    EXPECT_EQ(occurrences(twice, "\n"), occurrences(once, "\n")) << k++ << '\n' << twice << once;
  }
}

TEST_F(Merge, KeepsApartWhatDiffersInOneAttribute) {
  const std::vector<ExprOf> all = near_misses();
  const auto weights = make<Dense<double>>(random.matrix(3, 3));
  const ExprOf f = [&](const Expr& x) {
    Expr total = 0;
    double weight = 1;
    for (const ExprOf& each : all) total += (weight += 0.5) * sum(each(x) * weights);
    return total;
  };
  EXPECT_TRUE(near(value_and_slopes(f, {}), value_and_slopes(f, as_written), 1e-12));
}

TEST_F(Merge, KeepsNaNAndGivesEachResultItsOwnMemory) {
  const Expr x = view_of<double>({1});
  EXPECT_THAT(evaluated(spadix::concat_columns({x * not_a_number, x * 2, x * not_a_number})),
              ElementsAre(testing::IsNan(), 2, testing::IsNan()));
  const auto [first, second] = spadix::grad(
      exec(), [](const Expr& a, const Expr& b) { return sum(exp(a)) + sum(exp(b)); })(X, X);
  EXPECT_NE(first.data(), second.data());
  EXPECT_TRUE(near(values_of(first), evaluated(exp(Expr(X))), 1e-15));
  EXPECT_EQ(values_of(first), values_of(second));
}

TEST_F(Merge, KeepsTheDerivativesOfEqualArgumentsApart) {
  const auto v = view_of<double>({3});
  const auto f = [&](const Expr& a, const Expr& b) {
    return sum(square(a) + 10 * square(b) + 100 * square(Expr(v)) + 1000 * square(Expr(3.0)));
  };
  const auto [da, db] = spadix::grad(exec(), f)(v, v);
  EXPECT_THAT(values_of(da), ElementsAre(6));
  EXPECT_THAT(values_of(db), ElementsAre(60));
  EXPECT_EQ(spadix::grad(exec(), f)(3.0, 3.0), std::tuple(6.0, 60.0));
  const Expr x = v;
  const auto [inner_a, inner_b] = spadix::grad(exec(), f)(x, x);
  EXPECT_THAT(evaluated(spadix::concat_columns(inner_a, inner_b)), ElementsAre(6, 60));
}

TEST_F(Merge, CallsTheUsersCodeAsOftenAsItIsWritten) {
  int calls = 0;
  spadix::CustomOp<double> counted("counted");
  counted.forward = [&](auto&&...) { ++calls; };
  const auto f = spadix::value_and_grad(
      exec(), [&](const Expr& x) { return sum(x + counted(Expr(X)) + counted(Expr(X))); });
  for (int k = 0; k < 5; ++k) f(X);
  EXPECT_EQ(calls, 10);
}

TEST_F(Merge, LeavesACheckpointItsSecondPass) {
  const auto step =
      spadix::checkpoint([&](const Expr& u) { return tanh(matmul(A, X) * u) * matmul(A, X); });
  const ExprOf f = [&](const Expr& x) { return sum(square(step(step(x)) + matmul(A, X))); };
  EXPECT_EQ(occurrences(plan_of(f), "spmm"), 5);  // twice for each step, and once outside
  EXPECT_TRUE(near(value_and_slopes(f, {}), value_and_slopes(f, as_written), 1e-13));
}

TEST_F(Merge, HoldsOnlyAFewArraysAcrossALoop) {
  constexpr int n = 2048;
  constexpr int steps = 40;
  const Expr S = make<Csr<double>>(Mat{{1, 0}, {2, 1}});
  const Expr source = make<Dense<double>>(random.matrix(2, n));
  Expr u = source;
  for (int k = 0; k < 2 * steps; ++k)
    u = tanh(matmul(S, u) + matmul(S, source * (2.0 + k % steps)) + matmul(S, source));
  const std::string plan = spadix::explain(exec(), u);
  EXPECT_LT(occurrences(plan, "spmm"), 4 * steps + 1);  // the last product runs only once
  const std::vector<double> expected =
      values_of(spadix::evaluate<Dense<double>>(exec(), u, as_written));
  const Recorder recorder;
  const auto result = spadix::evaluate<Dense<double>>(exec(), u);
  EXPECT_LT(recorder.peak_bytes, 12 * 2 * n * 8);
  EXPECT_TRUE(near(values_of(result), expected, 1e-13));
}

using Literals = Merge;

TEST_F(Literals, ThatChangeNothingVanish) {
  const Expr x = X;
  EXPECT_THAT(spadix::explain(exec(), pow((0 + 1 * x * 1 - 0) / 1 + 0, 1)),
              HasSubstr("\n0 kernels"));
  EXPECT_THAT(evaluated(0 - (1 / pow(1, Expr(view_of<double>({5}))) + 1)), ElementsAre(-2));
  EXPECT_EQ(entries_of(1 * Expr(A) + 0).values, values_of(A));
}

TEST_F(Literals, AreNotFilledInASteadyLoop) {
  const auto f = spadix::value_and_grad(exec(), [&](const Expr& x) {
    return sum(matmul(A, 3 * x + 0.5)) / 7 + sum(square(x * sum(A, 1)));
  });
  const double first = std::get<0>(f(X));
  const Recorder recorder;
  for (int k = 0; k < 4; ++k) EXPECT_EQ(std::get<0>(f(X)), first);
  EXPECT_THAT(recorder.kernels, testing::Each(Not(HasSubstr("fill"))));
  EXPECT_THAT(recorder.timeline, testing::Each(Not("upload")));
}

class KeptPlan : public Merge {
 protected:
  static constexpr int warm_up = 5;
};

TEST_F(KeptPlan, ReadsEachCallsOwnValuesAndLetsGoOfThem) {
  const auto loss = [](const Expr& a, const Expr& x) { return sum(tanh(matmul(a, x)) * x); };
  const auto f = spadix::value_and_grad(exec(), loss);
  for (int k = 0; k < warm_up; ++k) {
    const auto B = A.with_values(view_of<double>({1.0 * k, 2, -1, 0.5, 1}));
    const auto Y = make<Dense<double>>(random.matrix(3, 3));
    const auto [value, dB, dY] = f(B, Y);
    const auto [fresh, fresh_dB, fresh_dY] = spadix::value_and_grad(exec(), loss)(B, Y);
    EXPECT_EQ(value, fresh);
    EXPECT_EQ(values_of(dB), values_of(fresh_dB));
    EXPECT_EQ(values_of(dY), values_of(fresh_dY));
    EXPECT_EQ(Y.use_count(), 1);
  }
}

TEST_F(KeptPlan, GivesWayToAnyChangeOfForm) {
  const auto Y = make<Dense<double>>(random.matrix(3, 3));
  const Strided<double> turned(X.data(), Kokkos::LayoutStride(3, 1, 3, 3));
  const auto other = make<Csr<double>>(Mat{{0, 1, 1}, {1, 1, 0}, {0, 1, 0}});
  const auto rows = view_of<int>({0, 1, 2});
  struct Case {
    Expr first, second, third, sparse;
    double number = 2;
    std::uint64_t seed = 1;
    bool is_swapped = false;
  };
  const Case usual{X, X, Y, A};
  Case now = usual;
  const auto loss = [&](const Expr& x, const Expr& scale) {
    const Expr a = matmul(now.first, x) + 2 * matmul(now.second, x) + matmul(now.third, x);
    const Expr b = dropout(take_rows(matmul(now.sparse, x), rows), 0.5, now.seed) * now.number;
    return scale * sum(square(now.is_swapped ? b - 3 * a : a - 3 * b));
  };
  const auto f = spadix::value_and_grad(exec(), loss);
  const auto Z = make<Dense<double>>(random.matrix(3, 3));
  double scale = 1;
  for (const std::function<void()>& change : std::vector<std::function<void()>>{
           [&] { now.second = Y; }, [&] { now.second = turned; },
           [&] { now.sparse = other.with_values(A.values()); }, [&] { now.number = 3; },
           [&] { now.seed = 5; }, [&] { now.is_swapped = true; }, [&] { scale = 2; },
           [&] {
             set_values(rows, {2, 2, 0});
           }}) {
    now = usual;
    double before = 0;
    for (int k = 0; k < warm_up; ++k) before = std::get<0>(f(Z, scale));
    change();
    const auto [value, dZ, slope] = f(Z, scale);
    const auto [fresh, fresh_dZ, fresh_slope] = spadix::value_and_grad(exec(), loss)(Z, scale);
    EXPECT_NE(value, before);
    EXPECT_EQ(value, fresh);
    EXPECT_EQ(values_of(dZ), values_of(fresh_dZ));
    EXPECT_EQ(slope, fresh_slope);
  }
}

TEST_F(KeptPlan, ServesPullbacksOfSeveralCalls) {
  const auto f = spadix::vjp(exec(), [](const Expr& x) { return square(x); });
  const auto first = std::get<1>(f(view_of<double>({1})));
  const auto second = std::get<1>(f(view_of<double>({10})));
  for (int k = 0; k < warm_up; ++k) {
    const auto seed = view_of<double>({1.0 * k});
    EXPECT_THAT(values_of(std::get<0>(first(seed))), ElementsAre(2 * k));
    EXPECT_THAT(values_of(std::get<0>(second(seed))), ElementsAre(20 * k));
  }
}

}  // namespace
}  // namespace test
