// Where the host waits for the execution space during a steady loop of gradients.
#include <algorithm>
#include <spadix/spadix.hpp>

#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using spadix::Expr;
using testing::Contains;
using testing::IsEmpty;
using Events = std::vector<std::string>;

template <class Step>
Events steady_timeline(const Step& step) {
  step();
  const Recorder recorder;
  step();
  return recorder.timeline;
}

/// All that is not a launch, up to the last launch.
Events waits_inside(Events timeline) {
  EXPECT_THAT(timeline, Contains("kernel"));
  timeline.erase(std::find(timeline.rbegin(), timeline.rend(), "kernel").base(), timeline.end());
  timeline.erase(std::remove(timeline.begin(), timeline.end(), "kernel"), timeline.end());
  return timeline;
}

void expect_only_the_loss_is_read(const Events& timeline) {
  EXPECT_THAT(waits_inside(timeline), IsEmpty());
  EXPECT_EQ(std::count(timeline.begin(), timeline.end(), "download"), 1);
  EXPECT_EQ(std::count(timeline.begin(), timeline.end(), "upload"), 0);
}

template <class Matrix>
class RoundTrips : public testing::Test {
 protected:
  using Scalar = typename Matrix::value_type;

  Matrix sparse(int rows, int cols) {
    return make<Matrix>(random_.sample(form_of<Matrix>(), rows, cols));
  }
  Dense<Scalar> dense(int rows, int cols) {
    return make<Dense<Scalar>>(abs(random_.matrix(rows, cols)));
  }

 private:
  Generator random_{1};
};
using EntryFormats = testing::Types<Csr<float>, Coo<double>>;
TYPED_TEST_SUITE(RoundTrips, EntryFormats);

TYPED_TEST(RoundTrips, ASparseLikelihoodReadsOnlyItsLoss) {
  const auto T = this->sparse(40, 600);
  const auto phi = this->dense(40, 5);
  const auto theta = this->dense(5, 600);
  const auto f = spadix::value_and_grad(
      exec(), [&](const Expr& a, const Expr& b) { return -sum(T * log(matmul(a, b) + 1e-9)); });
  expect_only_the_loss_is_read(steady_timeline([&] { f(phi, theta); }));
}

TYPED_TEST(RoundTrips, ProductsReadOnlyTheirLoss) {
  const auto A = this->sparse(40, 600);
  const auto B = this->sparse(600, 7);
  const auto X = this->dense(600, 5);
  const auto f = spadix::value_and_grad(exec(), [](const Expr& a, const Expr& b, const Expr& x) {
    return sum(square(matmul(a, x))) + sum(square(matmul(a, b)));
  });
  expect_only_the_loss_is_read(steady_timeline([&] { f(A, B, X); }));
}

TYPED_TEST(RoundTrips, TrainingWithoutTheLossNeverWaits) {
  const auto A = this->sparse(40, 600);
  const auto X = this->dense(600, 5);
  const auto f = spadix::grad(exec(), [](const Expr& a, const Expr& x) {
    return sum(square(relu(matmul(spadix::stored::softmax(a), x))));
  });
  spadix::Adam adam(exec(), {0.01}, A, X);
  const auto step = [&] {
    const auto [dA, dX] = f(A, X);
    adam.step(dA, dX);
  };
  EXPECT_THAT(steady_timeline(step), testing::AllOf(Contains("kernel"), testing::Each("kernel")));
}

// The round trips that docs/gpu.md lists. They also show that the tests above can see one.
TEST(KnownRoundTrips, AreSeen) {
  const auto A = make<Csr<double>>(Mat{{2, 0}, {1, 3}});
  const auto X = make<Dense<double>>(Mat{{1, 2}, {3, 4}});
  const auto rows = view_of<int>({1, 1, 0});
  const auto waits_of = [&](const std::function<Expr(const Expr&)>& inner) {
    const auto f = spadix::grad(exec(), [&](const Expr& x) { return sum(square(inner(x))); });
    return waits_inside(steady_timeline([&] { f(X); }));
  };
  EXPECT_THAT(waits_of([&](const Expr& x) { return take_rows(x, rows); }),
              testing::IsSupersetOf({"upload", "download", "fence"}));
  EXPECT_THAT(waits_of([&](const Expr& x) { return solve(A, x); }), Contains("download"));
  EXPECT_THAT(waits_of([](const Expr& x) { return to_csr(x); }), Contains("download"));
  EXPECT_THAT(waits_of([](const Expr& x) { return matmul(x, x); }), Contains("gemm"));
}

}  // namespace
}  // namespace test
