// Graphs of a million nodes, and loops that meet a new pattern on every call.
#include <spadix/spadix.hpp>

#include "heap.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using spadix::Expr;

/// Builds about `nodes` nodes, whose derivative by each element of x is `nodes`.
using Graph = Expr (*)(const Expr& x, int nodes);

Expr leaning_left(const Expr& x, int nodes) {
  Expr y = x;
  for (int k = 1; k < nodes; ++k) y = y + x;
  return y;
}

Expr leaning_right(const Expr& x, int nodes) {
  Expr y = x;
  for (int k = 1; k < nodes; ++k) y = x + y;
  return y;
}

/// Each kernel reads the end of an ever longer chain of views.
Expr through_views(const Expr& x, int nodes) {
  Expr y = x * nodes;
  Expr constant = x;
  for (int k = 0; k < nodes; k += 2) y = y + (constant = stop_gradient(constant));
  return y;
}

Expr through_products(const Expr& x, int nodes) {
  const Expr identity = make<Csr<double>>(Mat{{1, 0}, {0, 1}});
  Expr y = x * nodes;
  for (int k = 0; k < nodes; ++k) y = matmul(identity, y);
  return y;
}

using HugeGraph = testing::TestWithParam<Graph>;

// Allocations stand for work here, since a test may not depend on the clock.
TEST_P(HugeGraph, IsBuiltDifferentiatedAndDestroyedInProportion) {
  const auto mask = make<Csr<double>>(Mat{{1, 0}, {0, 1}});
  const auto X = make<Dense<double>>(Mat{{1, 2}, {3, 4}});
  const auto allocations_for = [&](int nodes) {
    const std::int64_t before = heap::use().allocations;
    const auto [dX] =
        spadix::grad(exec(), [&](const Expr& x) { return sum(mask * GetParam()(x, nodes)); })(X);
    EXPECT_THAT(values_of(dX), testing::ElementsAre(nodes, 0, 0, nodes));
    return heap::use().allocations - before;
  };
  const std::int64_t for_few = allocations_for(10'000);
  const std::int64_t bytes = heap::use().bytes;
  EXPECT_LT(allocations_for(1'000'000), 101 * for_few);
  EXPECT_EQ(heap::use().bytes, bytes);
}

INSTANTIATE_TEST_SUITE_P(Shapes, HugeGraph,
                         testing::Values(leaning_left, leaning_right, through_views,
                                         through_products));

TEST(SteadyForm, SparesACallItsPasses) {
  const auto x = view_of<double>({1, 2});
  const Expr identity = make<Csr<double>>(Mat{{1, 0}, {0, 1}});
  const auto f = spadix::grad(exec(), [&](Expr y) {
    for (int k = 0; k < 50; ++k) y = tanh(matmul(identity, y));
    return sum(y);
  });
  const auto allocations = [&] {
    const std::int64_t before = heap::use().allocations;
    f(x);
    return heap::use().allocations - before;
  };
  allocations();
  const std::int64_t with_passes = allocations();
  allocations();
  EXPECT_LT(allocations(), 0.8 * static_cast<double>(with_passes));
}

TEST(NewPatterns, OnEachOfAHundredThousandCallsLeaveMemoryFlat) {
  Generator random(1);
  const auto kept = make<Csr<double>>(random.sample(Form::csr, 12, 12));
  const auto X = make<Dense<double>>(random.matrix(12, 2));
  Vector<int> rows;
  const auto f = spadix::value_and_grad(exec(), [&](const Expr& a, const Expr& x) {
    return sum(square(matmul(kept + a, x))) + sum(a * kept) + sum(take_rows(x, rows));
  });
  spadix::Sgd sgd(exec(), {1e-9}, kept);
  // The most that is in use at the end of a call, on the heap and in views.
  Recorder recorder;
  const auto peak_over = [&](int calls) {
    std::int64_t peak = 0;
    for (int k = 0; k < calls; ++k) {
      rows = view_of<int>(std::vector<int>(1 + random.below(20), random.below(12)));
      const auto A = make<Coo<double>>(random.sample(Form::coo, 12, 12, 0.02 * (1 + k % 10)));
      sgd.step(std::get<1>(f(A, X)));
      recorder.forget_events();
      peak = std::max(peak, heap::use().bytes + recorder.bytes);
    }
    return peak;
  };
  const std::int64_t early = peak_over(10'000);
  EXPECT_LT(peak_over(90'000) - early, 45'000);  // half a byte for each call
}

}  // namespace
}  // namespace test
