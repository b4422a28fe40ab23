#include <spadix/grad/transforms.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

TEST(DropoutInALoop, DrawsEachCallsOwnMasksAlthoughThePlanIsKept) {
  Generator random{5};
  const auto X = make<Dense<double>>(random.matrix(12, 9));
  const Expr M = make<Csr<double>>(random.sample(Form::csr, 12, 9, 0.5));
  std::uint64_t first = 0;
  std::uint64_t second = 0;
  const auto loss = [&](const Expr& x) {
    return sum(M * dropout(x, 0.5, first)) + sum(square(dropout(x, 0.5, second))) +
           sum(dropout(x, 0.5, 7) * x) + sum(dropout(M, 0.5, second) * x);
  };
  const auto kept = spadix::value_and_grad(exec(), loss);
  // Equal seeds let dropouts merge, so they come first and last, and one passes through 7.
  for (std::uint64_t step = 0; step < 16; ++step) {
    first = step;
    second = step < 4 || step > 11 ? step : 100 + step;
    const auto [value, dx] = kept(X);
    const auto [fresh_value, fresh_dx] = spadix::value_and_grad(exec(), loss)(X);
    EXPECT_EQ(value, fresh_value) << step;
    EXPECT_EQ(values_of(dx), values_of(fresh_dx)) << step;
  }
}

}  // namespace
}  // namespace test
