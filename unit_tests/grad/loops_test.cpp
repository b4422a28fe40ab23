// What a loop of n steps costs, for the ops that could make that n squared.
#include <spadix/grad/transforms.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

/// The elements that all the kernels write.
double elements_written(const std::string& explained) {
  std::istringstream lines(explained);
  double total = 0;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line.substr(std::min<std::size_t>(line.size(), 16)));
    double rows = 0;
    double cols = 0;
    char by = 0;
    if (words >> rows >> by >> cols && by == 'x') total += rows * cols;
  }
  return total;
}

/// Windows of columns, in an order that jumps about and leaves gaps.
template <class T>
T over_windows(const T& x, int width, int stride) {
  const int count = (static_cast<int>(x.extent(1)) - width) / stride;
  T total = 0.0;
  for (int k = 0; k < count; ++k) {
    const int first = 1 + k * 7 % count * stride;
    total = total + (k + 1) * sin(slice_columns(x, first, first + width));
  }
  return total;
}

TEST(Loops, SlicesOfADenseMatrixHaveTheirGradients) {
  Generator random(1);
  for (const Function& f : {FUNCTION(over_windows(x[0], 1, 2)), FUNCTION(over_windows(x[0], 5, 1))})
    check(f, {random.sample(Form::right, 2, 16)});
}

TEST(Loops, ASliceOnEachStepCostsAboutItsSize) {
  for (const int width : {1, 4}) {
    const auto cost = [&](int steps) {
      const auto loss = [&](const Expr& x) { return sum(over_windows(x, width, 1)); };
      return elements_written(spadix::explain(exec(), loss)(Dense<double>("x", 8, steps + width)));
    };
    EXPECT_GT(cost(100), 800);
    EXPECT_LT(cost(400), 5.5 * cost(100));
  }
}

TEST(Pools, GiveBackWhatOneLargeCallTookAfterManySmallOnes) {
  const Vector<double> large("large", 200'000);
  const Vector<double> small("small", 10);
  const Recorder recorder;
  const auto f = spadix::value_and_grad(exec(), [](const Expr& x) { return norm(exp(x)); });
  f(large);
  EXPECT_GT(recorder.bytes, 3'000'000);
  for (int k = 0; k < 100; ++k) f(small);
  EXPECT_LT(recorder.bytes, 100'000);
}

}  // namespace
}  // namespace test
