// The pass that fuses chains, and the programs that it makes, against plain loops.
#include <cmath>
#include <spadix/grad/passes/fuse_chains.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/chain.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/sums.hpp>
#include <spadix/grad/runtime/run.hpp>
#include <spadix/grad/transforms.hpp>
#include <spadix/ops/pointwise/block_program.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

namespace sd = spadix::detail;
namespace term = sd::term;
using sd::Term;
using sd::Terms;
using testing::ElementsAre;

class Fusion : public testing::Test {
 protected:
  /// A term, and what it should come to.
  struct Known {
    Term term;
    Mat value;
  };

  template <class Scalar = double>
  Known leaf(int rows, int cols, Form form = Form::right) {
    const Mat x = random.matrix(rows, cols);
    const sd::Array array = form == Form::right  ? sd::describe(make<Dense<Scalar>>(x)).values
                            : form == Form::left ? sd::describe(make<Left<Scalar>>(x)).values
                                                 : sd::describe(make<Strided<Scalar>>(x)).values;
    return {term::input(array), x};
  }

  template <class Formula>
  static Known joined(Term (*op)(const Term&, const Term&), const Known& a, const Known& b,
                      const Formula& f) {
    Mat value(std::max(a.value.rows, b.value.rows), std::max(a.value.cols, b.value.cols));
    for (int i = 0; i < value.rows; ++i) {
      for (int j = 0; j < value.cols; ++j) value(i, j) = f(a.value.at(i, j), b.value.at(i, j));
    }
    return {op(term::broadcast(a.term, value.rows, value.cols),
               term::broadcast(b.term, value.rows, value.cols)),
            value};
  }
  static Known plus(const Known& a, const Known& b) {
    return joined(term::add, a, b, std::plus<>());
  }
  static Known minus(const Known& a, const Known& b) {
    return joined(term::subtract, a, b, std::minus<>());
  }
  static Known times(const Known& a, const Known& b) {
    return joined(term::multiply, a, b, std::multiplies<>());
  }
  static Known scaled(const Known& a, double factor) {
    return times(a, {term::constant(factor, a.term->scalar, 1, 1), factor});
  }
  static Known turned(const Known& a) { return {term::transpose(a.term), transpose(a.value)}; }
  static Known averaged(const Known& a, sd::Axes axes) {
    Mat sums(axes.rows ? 1 : a.value.rows, axes.cols ? 1 : a.value.cols);
    for (int i = 0; i < a.value.rows; ++i) {
      for (int j = 0; j < a.value.cols; ++j) sums(i, j) += a.value.at(i, j);
    }
    const double share = double(sums.elements.size()) / double(a.value.elements.size());
    const Known all{term::sum(a.term, axes), sums};
    return axes.cols ? turned(scaled(turned(all), share)) : scaled(all, share);  // as `mean` does
  }

  static std::vector<std::string> kernels(const Terms& roots) {
    std::vector<std::string> names;
    for (const Term& step : sd::Plan(roots).steps) {
      if (!step->is_view() && step->op->kind != sd::Op::Kind::output)
        names.emplace_back(step->op->name());
    }
    return names;
  }

  std::vector<double> elements(const sd::Array& array) const {
    const sd::Array packed = sd::in_double(setting.ctx, array);
    return setting.ctx.read(packed.as<const double>(), packed.size());
  }

  /// Checks the values, and returns the kernels.
  std::vector<std::string> fused(const std::vector<Known>& wanted, double tolerance = 1e-12) const {
    Terms roots;
    for (const Known& x : wanted) roots.push_back(x.term);
    roots = sd::fuse_chains(setting, roots);
    const sd::Arrays results = sd::run(setting.ctx, sd::Plan(roots));
    for (std::size_t k = 0; k < wanted.size(); ++k)
      EXPECT_TRUE(near(elements(results[k]), wanted[k].value.elements, tolerance)) << k;
    return kernels(roots);
  }

  /// The most bytes that a run holds at once.
  std::int64_t peak(const Terms& roots) const {
    const Recorder recorder;
    sd::run(setting.ctx, sd::Plan(roots));
    return recorder.peak_bytes;
  }

  template <class Scalar>
  void check_random_graph(int rows, int cols, int steps) {
    const Form usual = dense_forms[random.below(2)];
    std::vector<Known> pool{leaf<Scalar>(1, 1),
                            leaf<Scalar>(1, cols, Form::strided),
                            leaf<Scalar>(rows, 1, dense_forms[random.below(3)]),
                            leaf<Scalar>(rows, cols, dense_forms[random.below(3)]),
                            leaf<Scalar>(rows, cols, usual),
                            leaf<Scalar>(rows, cols, usual)};
    const auto pick = [&] {
      const int count = static_cast<int>(pool.size());
      return pool[count - 1 - random.below(random.below(3) == 0 ? count : 4)];
    };
    for (int step = 0; step < steps; ++step) {
      const Known a = pick();
      const Known b = pick();
      const int op = random.below(12);
      pool.push_back(op < 3                     ? scaled(plus(a, b), 0.5)
                     : op < 5                   ? scaled(minus(a, b), 0.5 - step / 1024.0)
                     : op < 7                   ? times(a, b)
                     : op == 7                  ? averaged(a, {false, true})
                     : op == 8                  ? averaged(a, {true, random.below(2) == 0})
                     : op == 9                  ? Known{term::stop_gradient(a.term), a.value}
                     : op == 10 || rows != cols ? Known{term::copy(a.term), a.value}
                                                : turned(a));
    }
    fused({pool.back(), pick(), pick(), averaged(pick(), {true, true})},
          sizeof(Scalar) == 4 ? 1e-5 : 1e-12);
  }

  sd::Setting setting{sd::make_context(exec()), {}, nullptr, sd::ScalarType::float64, 1e6};
  Generator random{1};
};
using FusionLarge = Fusion;

TEST_F(Fusion, RowSumsFeedLaterStepsWhereARowFits) {
  for (const int cols : {7, 300, 4096, 4097}) {
    const Known x = leaf(3, cols);
    const Known centred = minus(x, averaged(x, {false, true}));
    const Known y = times(centred, averaged(times(centred, centred), {false, true}));
    const auto names = fused({y, averaged(y, {true, false})});
    if (cols <= 4096) {
      EXPECT_THAT(names, ElementsAre("fused", "multiply"));
    } else {
      EXPECT_GT(names.size(), 3U);
    }
  }
}

TEST_F(Fusion, ARowSumThatIsReadAsARowEndsTheKernel) {
  const Known x = leaf(5, 5);
  const Known y = times(x, x);
  EXPECT_THAT(fused({plus(y, turned(averaged(y, {false, true})))}), ElementsAre("fused", "add"));
}

TEST_F(Fusion, AMeanDoesNotPartALossFromTheStepsAfterIt) {
  const Known r = minus(leaf(9, 9), leaf(9, 9));
  const Known loss = averaged(times(r, r), {true, true});
  EXPECT_THAT(fused({loss, scaled(r, 2)}), ElementsAre("fused", "multiply"));
}

TEST_F(Fusion, AnotherKernelWithinAChainCutsIt) {
  const Known x = leaf(4, 3);
  const Known y = plus(times(x, x), x);
  const Known z{term::copy(y.term), y.value};
  EXPECT_THAT(fused({times(plus(y, z), y)}), ElementsAre("fused", "copy", "fused"));
}

TEST_F(Fusion, LeavesAloneWhatTheGuardRefusesAndAllWithoutRewrites) {
  const Known outer = times(leaf(40, 1), leaf(1, 40));
  const Terms total{term::sum(outer.term, {true, true})};
  EXPECT_THAT(kernels(sd::fuse_chains(setting, total)), ElementsAre("fused"));
  setting.options.rewrite = false;
  EXPECT_EQ(sd::fuse_chains(setting, total), total);
  setting.options = {};
  setting.options.max_dense_bytes = 1;
  setting.input_bytes = 1;
  EXPECT_EQ(sd::fuse_chains(setting, total), total);
}

TEST_F(Fusion, CutsProgramsWithTooManyValuesArraysOrConstants) {
  const Known x = leaf(3, 400);
  const Known column = averaged(x, {false, true});
  Known by_arrays = x;
  Known by_constants = x;
  std::vector<Known> all;
  all.reserve(70);
  for (int k = 0; k < 70; ++k) by_arrays = plus(by_arrays, leaf(3, 400));
  for (int k = 0; k < 70; ++k) by_constants = scaled(by_constants, 1 + k / 512.0);
  for (int k = 0; k < 70; ++k) all.push_back(minus(k == 0 ? x : all.back(), column));
  EXPECT_EQ(fused({by_arrays}).size(), 3U);
  EXPECT_EQ(fused({by_constants}).size(), 3U);
  EXPECT_EQ(fused(all).size(), 3U);
}

TEST_F(Fusion, SlotsThatOutgrowLocalMemoryGoToThePool) {
  const Known x = leaf(5, 1500);
  std::vector<Known> parts{minus(x, averaged(x, {false, true}))};
  for (int k = 0; k < 12; ++k) parts.push_back(times(parts.back(), x));
  Known total = x;
  for (const Known& part : parts) total = plus(total, part);
  const Recorder recorder;
  EXPECT_THAT(fused({total}), ElementsAre("fused"));
  EXPECT_THAT(recorder.allocations, testing::Contains("spadix::fused::slots"));
}

TEST_F(Fusion, ResultsTakeOverInputsThatLaterStepsStillRead) {
  const Known x = leaf(40, 50);
  const Known a{term::copy(x.term), x.value};
  const Known first = scaled(a, 3);
  const Known second = times(plus(first, first), a);
  EXPECT_THAT(fused({first, second}), ElementsAre("copy", "fused"));
  EXPECT_LT(peak(sd::fuse_chains(setting, {first.term, second.term})), 2.5 * 40 * 50 * 8);
}

TEST_F(Fusion, AChainThroughATimeLoopKeepsNoOldStepAlive) {
  Term u = leaf(30, 40).term;
  Term misfit = term::square(u);
  for (int step = 0; step < 20; ++step) {
    u = term::copy(u);
    misfit = term::add(misfit, term::square(u));
  }
  const Terms roots = sd::fuse_chains(setting, {misfit});
  EXPECT_LE(kernels(roots).size(), 41U);
  EXPECT_LE(peak(roots), peak({misfit}));
}

TEST_F(Fusion, AProbeOfEachStepKeepsNoOldStepAlive) {
  Term u = leaf(30, 40).term;
  Term probes = leaf(30, 1).term;
  for (int step = 0; step < 20; ++step) {
    u = term::square(u);
    probes = term::add(probes, term::slice(u, 0, 1));
  }
  EXPECT_LT(peak(sd::fuse_chains(setting, {probes})), 3 * 30 * 40 * 8);
}

TEST_F(Fusion, StepsThatWaitForASumKeepFewOperandsAlive) {
  const Term total = term::sum(term::square(leaf(30, 40).term), {true, true});
  const Term x = leaf(30, 20).term;
  Term y = x;
  for (int step = 0; step < 20; ++step)
    y = term::add(y, term::multiply(term::copy(x), term::broadcast(total, 30, 20)));
  EXPECT_LT(peak(sd::fuse_chains(setting, {y})), 6 * 30 * 20 * 8);
}

TEST_F(Fusion, EachFunctionGivesTheSameBitsWhereverItsElementLies) {
  constexpr int count = 32 + 31;  // whole vectors, shorter ones and single elements
  for (const sd::ScalarType type : {sd::ScalarType::float32, sd::ScalarType::float64}) {
    const sd::Array out = sd::scratch_array(setting.ctx, "test", type, 1, count);
    for (int trial = 0; trial < 4; ++trial) {
      const sd::Array a = sd::constant_array(setting.ctx, type, 1, count, 1.1 + random.value());
      const sd::Array b = sd::constant_array(setting.ctx, type, 1, count, 1.1 + random.value());
      for (int code = 0; code < static_cast<int>(sd::pointwise::Opcode::input); ++code) {
        const sd::pointwise::Kernel kernel{"", "test", static_cast<sd::pointwise::Opcode>(code)};
        kernel.run(setting.ctx, a, b, out);
        const std::vector<double> all = elements(out);
        EXPECT_THAT(all, testing::Each(testing::NanSensitiveDoubleNear(all[0], 0))) << code;
      }
    }
  }
}

TEST_F(Fusion, AHostRunsAProgramOnBlocksOfAnyLength) {
  sd::pointwise::Program program;
  const int x = program.input();
  const int product = program.apply(sd::pointwise::multiply, x, program.input());
  const int y = program.apply(sd::pointwise::add, product, program.constant(1));
  program.output(y);
  program.output(program.sum(sd::pointwise::Opcode::total, y));
  const sd::pointwise::BlockProgram blocks(setting.ctx, program, sd::ScalarType::float64, 0b10);
  for (const int count : {0, 5, 1100}) {
    std::vector<double> in(count);
    std::iota(in.begin(), in.end(), 0);
    std::vector<double> out(count);
    const double factor = 2;
    double total = -1;
    const void* const arrays[] = {in.data(), &factor, out.data(), &total};
    blocks.run(arrays, count);
    for (int k = 0; k < count; ++k) ASSERT_EQ(out[k], 2 * k + 1);
    EXPECT_EQ(total, count * count);
  }
}

TEST_F(Fusion, SeededGraphsMatchPlainLoops) {
  const std::pair<int, int> shapes[] = {{1, 1},   {1, 9},  {9, 1},   {6, 6},    {2, 3},
                                        {33, 33}, {5, 70}, {170, 7}, {2, 1100}, {1100, 1}};
  for (int trial = 0; trial < 80; ++trial) {
    SCOPED_TRACE(trial);
    const auto [rows, cols] = shapes[trial % 10];
    trial / 10 % 2 == 0 ? check_random_graph<float>(rows, cols, 25)
                        : check_random_graph<double>(rows, cols, trial % 10 < 5 ? 150 : 25);
  }
}

TEST_F(Fusion, SeededGraphsOnRowsOfWholeBatchesMatchPlainLoops) {
  const std::pair<int, int> shapes[] = {{17, 128}, {9, 256}, {2, 1152}};
  for (int trial = 0; trial < 12; ++trial) {
    SCOPED_TRACE(trial);
    const auto [rows, cols] = shapes[trial % 3];
    trial % 2 == 0 ? check_random_graph<float>(rows, cols, 25)
                   : check_random_graph<double>(rows, cols, 25);
  }
}

TEST_F(Fusion, ALongLayerNormMatchesPlainLoops) {
  const Known x = leaf(260, 128);  // enough runs for the next tile to be fetched
  const Known centred = minus(x, averaged(x, {false, true}));
  const Known y = times(centred, averaged(times(centred, centred), {false, true}));
  fused({y, averaged(y, {true, false}), averaged(y, {false, true}), averaged(y, {true, true})});
}

TEST_F(FusionLarge, SeededGraphsOfManyTilesMatchPlainLoops) {
  const std::pair<int, int> shapes[] = {{190, 190}, {5000, 7}, {7, 5000}, {35, 1100}, {1, 40000}};
  for (int trial = 0; trial < 10; ++trial) {
    SCOPED_TRACE(trial);
    const auto [rows, cols] = shapes[trial % 5];
    trial % 2 == 0 ? check_random_graph<float>(rows, cols, 14)
                   : check_random_graph<double>(rows, cols, 14);
  }
}

TEST_F(FusionLarge, LongSumsInFloatDoNotDrift) {
  for (const auto& [rows, cols] : {std::pair(400'000, 2), {2, 400'000}, {200, 4096}}) {
    const Term x = term::input(sd::contiguous(
        setting.ctx, sd::constant_array(setting.ctx, sd::ScalarType::float32, rows, cols, 0.1)));
    const Term y = term::abs(x);
    const Terms sums{term::sum(y, {true, true}), term::sum(y, {true, false}),
                     term::sum(y, {false, true})};
    for (const sd::Array& sum : sd::run(setting.ctx, sd::Plan(sd::fuse_chains(setting, sums)))) {
      const double exact = 0.1 * rows * cols / double(sum.size());
      const std::vector<double> all = elements(sum);
      const auto [least, most] = std::minmax_element(all.begin(), all.end());
      EXPECT_NEAR(*least, exact, 1e-5 * exact);
      EXPECT_NEAR(*most, exact, 1e-5 * exact);
    }
  }
}

TEST_F(FusionLarge, ALongGraphBecomesFewKernels) {
  const Term x = leaf(1, 2).term;
  Term y = x;
  for (int step = 0; step < 100'000; ++step) y = term::add(y, x);
  EXPECT_LT(kernels(sd::fuse_chains(setting, {y})).size(), 1200U);
}

TEST_F(Fusion, AFormulaAndALayerNormAreOneKernelEachWithTheirGradients) {
  const auto formula = FUNCTION(
      sum(square(x[1] * x[0] * (1 - x[0] * x[0]) / (1 + x[0] * x[0]) + 0.5 * x[0] - x[2])));
  const auto norm = test::Function("layer norm", [](const auto& x) {
    const auto centred = x[0] - as_column(mean(x[0], 1));
    const auto scale = as_column(rsqrt(mean(square(centred), 1) + 1e-2));
    return sum(square(centred * scale * x[1] + x[2]));
  });
  const std::vector<Sample> samples{random.sample(Form::right, 3, 5),
                                    random.sample(Form::vector, 1, 5),
                                    random.sample(Form::vector, 1, 5)};
  for (const test::Function& f : {formula, norm}) {
    check(f, samples);
    const auto loss = [&](const Expr& a, const Expr& b, const Expr& c) {
      return f.on_exprs({a, b, c});
    };
    const std::string text = spadix::explain(exec(), loss)(make<Dense<double>>(samples[0]),
                                                           make<Vector<double>>(samples[1]),
                                                           make<Vector<double>>(samples[2]));
    EXPECT_THAT(text, testing::ContainsRegex("fused .* dense: .*square.*\n1 kernels"));
  }
}

TEST_F(Fusion, AChainOnStoredValuesIsOneKernelWithItsGradient) {
  const Mat x = random.matrix(50, 50) + 2;
  const auto loss = [](const Expr& a) { return sum(log1p(square(a * 0.5))); };
  const auto A = make<Csr<double>>(x);
  EXPECT_THAT(spadix::explain(exec(), loss)(A),
              testing::ContainsRegex("fused .*: .*log1p .*log1p_adjoint.*\n1 kernels"));
  double total = 0;
  std::vector<double> slopes;
  for (const double a : x.elements) {
    total += std::log1p(a * a / 4);
    slopes.push_back(2 * a / (4 + a * a));
  }
  const auto [value, gradient] = spadix::value_and_grad(exec(), loss)(A);
  EXPECT_NEAR(value, total, 1e-12 * total);
  EXPECT_TRUE(near(values_of(gradient), slopes, 1e-12));
}

}  // namespace
}  // namespace test
