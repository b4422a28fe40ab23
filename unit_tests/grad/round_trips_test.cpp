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

/// A loss with three arrays of indices, under the GPU's schedule.
class IndexedRoundTrips : public testing::Test {
 protected:
  static auto teams() {
    return spadix::detail::Scheduled<Exec>{exec().exec, spadix::detail::Schedule::teams};
  }
  Expr loss(const Expr& x) const {
    return cross_entropy(take_rows(x, rows), labels) + sum(square(take_rows(x, others)));
  }
  auto step_function() const {
    return spadix::value_and_grad(teams(), [this](const Expr& x) { return loss(x); });
  }
  template <class Step>
  void expect_right(const Step& step) const {
    const auto [value, gradient] = step(X);
    const auto [expected, expected_gradient] = step_function()(X);
    EXPECT_EQ(value, expected);
    EXPECT_EQ(values_of(gradient), values_of(expected_gradient));
  }
  static auto downloads(const Events& timeline) {
    return std::count(timeline.begin(), timeline.end(), "download");
  }

  Dense<double> X = make<Dense<double>>(Generator(1).matrix(6, 3));
  Vector<int> rows = view_of<int>({5, 1, 1, 0});
  Vector<int> labels = view_of<int>({0, 2, 1, 1});
  Vector<int> others = view_of<int>({2, 3});
};

TEST_F(IndexedRoundTrips, ASteadyStepWaitsOnce) {
  const auto f = step_function();
  spadix::Adam adam(teams(), {0.01}, X);
  const Events timeline = steady_timeline([&] { adam.step(std::get<1>(f(X))); });
  Events waits = timeline;
  waits.erase(std::remove(waits.begin(), waits.end(), "kernel"), waits.end());
  EXPECT_EQ(waits, (Events{"download", "fence"}));
}

TEST_F(IndexedRoundTrips, SeveralNumbersShareOneWait) {
  const auto f = spadix::value_and_grad<double>(
      teams(), [this](const Expr& x) { return std::tuple(loss(x), sum(x)); });
  EXPECT_EQ(downloads(steady_timeline([&] { f(X); })), 1);
  EXPECT_EQ(std::get<1>(f(X)), spadix::evaluate<double>(teams(), sum(Expr(X))));
}

TEST_F(IndexedRoundTrips, AChangeOfAnyArrayIsNoticedAndThenSettles) {
  const auto f = step_function();
  expect_right(f);
  for (const auto& changed : {rows, labels, others, labels}) {
    std::vector<double> indices = values_of(changed);
    indices.back() = indices.back() == 0 ? 1 : 0;
    set_values(changed, indices);
    expect_right(f);
  }
  for (int k = 0; k < 16; ++k) f(X);
  EXPECT_EQ(downloads(steady_timeline([&] { f(X); })), 1);
}

TEST_F(IndexedRoundTrips, ABadIndexAfterGoodOnesIsAnError) {
  const auto f = step_function();
  f(X);
  set_values(others, {2, 6});
  EXPECT_ERROR(f(X), "indices[1] is 6");
  set_values(others, {2, 4});
  expect_right(f);
}

TEST_F(IndexedRoundTrips, ASolverNeverSeesOldIndices) {
  const auto A = make<Csr<double>>(Mat{{1, 0}, {0, 1}});
  spadix::SolveOptions options;
  const auto f = spadix::value_and_grad(
      teams(), [&](const Expr& x) { return sum(solve(A, take_rows(x, others), options)); });
  const auto solves_in_a_call = [&] {
    const Recorder recorder;
    f(X);
    return std::count(recorder.kernels.begin(), recorder.kernels.end(), "spadix::spmm::rows");
  };
  f(X);
  const auto steady = solves_in_a_call();
  set_values(others, {3, 2});
  EXPECT_GT(steady, 0);
  EXPECT_EQ(solves_in_a_call(), steady);
}

TEST_F(IndexedRoundTrips, NewIndicesStayOnTheDevice) {
  const auto f = step_function();
  const auto with_new_indices = [&](int length) {
    Generator random(length);
    std::vector<int> indices(length);
    for (int& index : indices) index = random.below(3);
    rows = labels = others = view_of<int>(indices);
    const Recorder recorder;
    f(X);
    return recorder.timeline;
  };
  const Events few = with_new_indices(100);
  EXPECT_THAT(few, testing::Not(Contains("upload")));
  EXPECT_EQ(downloads(with_new_indices(1000)), downloads(few));
}

TYPED_TEST(RoundTrips, EagerProductsOfLayoutLeftNeverWait) {
  const spadix::detail::Scheduled<Exec> teams{exec().exec, spadix::detail::Schedule::teams};
  using Matrix = Left<typename TestFixture::Scalar>;
  const auto A = this->sparse(40, 60);
  const auto dA = A.with_values(make<TypeParam>(sample_from(A)).values());
  const Matrix X("X", 60, 16), dX("dX", 60, 16), Y("Y", 40, 16);
  const auto step = [&] {
    spadix::spmm(teams, 1, A, X, 0, Y);
    spadix::spmm_adjoint(teams, A, X, Y, dA, dX);
  };
  EXPECT_THAT(steady_timeline(step), testing::AllOf(Contains("kernel"), testing::Each("kernel")));
}

// The round trips that docs/gpu.md lists. They also show that the tests above can see one.
TEST(KnownRoundTrips, AreSeen) {
  const auto A = make<Csr<double>>(Mat{{2, 0}, {1, 3}});
  const auto X = make<Dense<double>>(Mat{{1, 2}, {3, 4}});

  const auto waits_of = [&](const std::function<Expr(const Expr&)>& inner) {
    const auto f = spadix::grad(exec(), [&](const Expr& x) { return sum(square(inner(x))); });
    return waits_inside(steady_timeline([&] { f(X); }));
  };

  EXPECT_THAT(waits_of([&](const Expr& x) { return solve(A, x); }), Contains("download"));
  EXPECT_THAT(waits_of([](const Expr& x) { return to_csr(x); }), Contains("download"));
  EXPECT_THAT(waits_of([](const Expr& x) { return matmul(x, x); }), Contains("gemm"));
}

}  // namespace
}  // namespace test
