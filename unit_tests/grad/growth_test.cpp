// How kernels and memory grow with the length of a program.
#include <numeric>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using Unary = std::function<Expr(const Expr&)>;

template <class Argument>
long count_kernels(const Unary& f, const Argument& x, bool rewrite = true) {
  spadix::Options options;
  options.rewrite = rewrite;
  const std::string text = spadix::explain(exec(), f, options)(x);
  return std::count(text.begin(), text.end(), '\n');
}

TEST(Growth, ObservingAStencilAtEveryStepTakesKernelsInProportion) {
  const Vector<double> start("u", 64);
  const auto loss = [](int steps) -> Unary {
    return [steps](Expr u) {
      Expr total = 0;
      for (int step = 0; step < steps; ++step) {
        u = tanh(u + concat_columns(slice_columns(u, 1, 64), slice_columns(u, 0, 1)) +
                 concat_columns(slice_columns(u, 63, 64), slice_columns(u, 0, 63)));
        total += sum(gather(u, 0, ints({3, 40})));
      }
      return total;
    };
  };
  for (const bool rewrite : {true, false})
    EXPECT_LT(count_kernels(loss(80), start, rewrite),
              2.2 * double(count_kernels(loss(40), start, rewrite)));
}

TEST(Growth, ManyLookupsInOneTableTakeMemoryInProportion) {
  const Dense<double> table("table", 100'000, 8);
  const auto peak = [&](int lookups) {
    const Unary loss = [&](const Expr& e) {
      Expr total = 0;
      for (int t = 0; t < lookups; ++t) {
        std::vector<int> rows(32);
        std::iota(rows.begin(), rows.end(), 32 * t);
        total += sum(sin(take_rows(e, ints(rows))));
      }
      return total;
    };
    const Recorder recorder;
    spadix::grad(exec(), loss)(spadix::gradient_as<Hybrid<double>>(table));
    return static_cast<double>(recorder.peak_bytes);
  };
  EXPECT_LT(peak(200), 2.5 * peak(100));
}

TEST(Growth, AFewEntriesNeverMakeAnArrayOfTheTablesSize) {
  constexpr int n = 1'000'000;
  const Dense<double> table("table", n, 8);
  const Coo<double> A(exec(), 500, n, view_of<int>({1, 1, 7}), view_of<int>({5, n - 1, 5}),
                      view_of<double>({1, 2, 3}));
  const Coo<double> B(exec(), 100L * n, n, view_of<int>({1, 1, 7}), view_of<int>({5, n - 1, 5}),
                      A.values());
  const Coo<double> T(exec(), 100L * n, 8, view_of<int>({1}), view_of<int>({2}),
                      view_of<double>({1}));
  for (const Unary& f :
       std::vector<Unary>{[&](const Expr& e) { return sum(stored::matmul(A, e, Reduce::max)); },
                          [&](const Expr& e) { return mean(matmul(A, e)); },
                          [&](const Expr& e) { return sum(T * matmul(B, e)); }}) {
    const std::string text = spadix::explain(exec(), f)(spadix::gradient_as<Hybrid<double>>(table));
    EXPECT_THAT(text, testing::ContainsRegex("largest result [0-9.]+ k?B"));
  }

  const Coo<double> row(exec(), 1, n, view_of<int>({0}), view_of<int>({5}), view_of<double>({10}));
  EXPECT_THAT(entries_of(Expr(B) * row).values, testing::ElementsAre(10, 30));
  const Expr product = matmul(Expr(table) + 1, transpose(Expr(table) + 1));
  EXPECT_EQ(evaluated(sum(square(slice_columns(product, 0, 2))))[0], 128.0 * n);
}

TEST(Growth, SlicesOfAPatternAreBoundedAndALongChainOfThemIsFreed) {
  Generator random(1);
  const Expr A = expr_of(random.sample(Form::csr, 4, 1000));
  const Recorder recorder;
  std::int64_t halfway = 0;
  for (int k = 0; k < 400; ++k) {
    if (k == 200) halfway = recorder.bytes;
    evaluated(sum(slice_columns(A, k, k + 500)));
  }
  EXPECT_LT(recorder.bytes, 1.2 * static_cast<double>(halfway));

  constexpr int n = 100'000;
  Expr chain =
      Coo<double>(exec(), 1, n + 1, view_of<int>({0}), view_of<int>({0}), view_of<double>({7}));
  for (int k = n; k > 0; --k) chain = slice_columns(chain, 0, k);
  EXPECT_EQ(evaluated(chain)[0], 7);
}

/// u += dt (A u + forcing), for 10,000 steps in blocks. A is made from the parameters.
class TimeLoop : public testing::Test {
 protected:
  static constexpr int n = 500;
  static constexpr double state_bytes = 8 * n;

  Expr run(const Expr& conductances, Expr u, bool with_checkpoints) const {
    const Expr A = with_values(pattern, exp(conductances));
    const auto block = [&](Expr state, int first) {
      for (int t = first; t < first + 100; ++t)
        state += 1e-4 * (matmul(A, state) + std::sin(t) * Expr(start));
      return state;
    };
    for (int first = 0; first < 10'000; first += 100)
      u = with_checkpoints ? spadix::checkpoint(block)(u, first) : block(u, first);
    return sum(square(u));
  }

  Generator random{2};
  Csr<double> pattern =
      spadix::coalesce(exec(), make<Csr<double>>(random.sample(Form::csr, n, n, 0.004)));
  Vector<double> start = make<Vector<double>>(random.sample(Form::vector, 1, n));
};

TEST_F(TimeLoop, CheckpointsNeedAboutTwoHundredStates) {
  const auto gradients = [&](bool with_checkpoints, double& states) {
    const Recorder recorder;
    const auto [loss, du, dk] = spadix::value_and_grad(exec(), [&](const Expr& u, const Expr& k) {
      return run(k, u, with_checkpoints);
    })(start, pattern.values());
    states = static_cast<double>(recorder.peak_bytes) / state_bytes;
    return std::vector{values_of(loss), values_of(du), values_of(dk)};
  };
  double stored = 0;
  double recomputed = 0;
  const auto expected = gradients(false, stored);
  const auto found = gradients(true, recomputed);
  for (std::size_t k = 0; k < found.size(); ++k) EXPECT_TRUE(near(found[k], expected[k], 1e-12));
  EXPECT_GT(stored, 10'000);
  EXPECT_LT(recomputed, 230);
  std::cout << "states: " << stored << " without checkpoints, " << recomputed << " with\n";
}

TEST_F(TimeLoop, CheckpointsSaveMemoryWhateverTheOrderOfOperands) {
  using Step = std::function<Expr(const Expr&, const Expr&)>;
  const auto entries = static_cast<double>(pattern.nnz()) / n;
  for (const Step& step : std::vector<Step>{
           [&](const Expr&k, const Expr&u) { return 0.01 * Expr(start) + u - 1e-3 * matmul(k, u); },
           [](const Expr&k, const Expr&u) { return matmul(-1e-3 * k, u) + u; },
           [](const Expr&k, const Expr&u) {
             return solve_triangular(1e-3 * k, u, Triangle::lower, Diagonal::unit);
           }}) {
    const Recorder recorder;
    spadix::grad(exec(), [&](const Expr& k, Expr u) {
      Expr loss = 0;
      const auto block = spadix::checkpoint([&](Expr state, Expr total) {
        for (int t = 0; t < 30; ++t) {
          state = step(k, state);
          total = sum(square(state)) + total;
        }
        return std::tuple(state, total);
      });
      for (int b = 0; b < 30; ++b) std::tie(u, loss) = block(u, loss);
      return sum(square(u)) + loss;
    })(pattern, start);
    // 30 states between the blocks, and in one block a state and a matrix for each step.
    EXPECT_LT(static_cast<double>(recorder.peak_bytes) / state_bytes, 100 + 45 * entries);
  }
}

TEST(Checkpoint, GivesWhatItsFunctionDoesWithAPullbackOrAMatrixFromOutside) {
  const Expr x = view_of<double>({1, 2, 3});
  const auto pullback =
      std::get<1>(spadix::vjp(exec(), [](const Expr& a) { return pow(a, 3); })(x));
  const auto pull = spadix::checkpoint([&](const Expr& g) { return std::get<0>(pullback(g)); });
  EXPECT_THAT(evaluated(pull(x)), testing::ElementsAre(3, 24, 81));
  EXPECT_THAT(pulled_back([&](const Exprs& g) { return sum(pull(g[0])); }, {x}, 1)[0],
              testing::ElementsAre(3, 12, 27));
  const Expr A = expr_of({Form::coo, 1, 2, {0, 0}, {1, 0}, {5, 7}, {}});
  EXPECT_THAT(evaluated(values(spadix::checkpoint([](const Expr& a) { return a; })(A))),
              testing::ElementsAre(5, 7));
}

TEST(Growth, ALongChainOfSparseProductsSharesOnePattern) {
  const Expr A = make<Csr<double>>(Mat{{1, 0}, {0, 1}});
  const Recorder recorder;
  Expr U = make<Csr<double>>(Mat{{2, 0}, {0, 3}});
  for (int k = 0; k < 30'000; ++k) U = matmul(A, U);
  EXPECT_THAT(evaluated(U), testing::ElementsAre(2, 0, 0, 3));
  EXPECT_LT(recorder.allocations.size(), 100U);
}

TEST_F(TimeLoop, CheckpointsServeAPullbackAndForwardMode) {
  const auto f = [&](const Expr& k) { return run(k, start, true); };
  const Recorder recorder;
  const auto [dk] = std::get<1>(spadix::vjp<double>(exec(), f)(pattern.values()))(1);
  const auto [y, dy] = spadix::jvp<double>(exec(), f)(std::tuple(pattern.values()), std::tuple(dk));
  EXPECT_NEAR(dy / evaluated(spadix::dot(dk, dk))[0], 1, 1e-11);
  EXPECT_LT(static_cast<double>(recorder.peak_bytes) / state_bytes, 260);
}

}  // namespace
}  // namespace test
