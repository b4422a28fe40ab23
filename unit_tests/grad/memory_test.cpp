// What the gradient API allocates, as Kokkos Tools sees it.
#include <spadix/spadix.hpp>

#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using spadix::Expr;
using testing::Each;
using testing::IsEmpty;
using testing::StartsWith;

template <class Matrix>
class SteadyLoop : public testing::Test {};
TYPED_TEST_SUITE(SteadyLoop, SparseTypes);

TYPED_TEST(SteadyLoop, AllocatesNothingAfterItsFirstStep) {
  using Scalar = typename TypeParam::value_type;
  Generator random(1);
  const auto T = make<TypeParam>(random.sample(form_of<TypeParam>(), 60, 500));
  const auto A = make<TypeParam>(random.sample(form_of<TypeParam>(), 60, 500));
  const auto W = make<Dense<Scalar>>(random.matrix(60, 5));
  const auto H = make<Left<Scalar>>(random.matrix(5, 500));
  const auto f = spadix::value_and_grad(exec(), [&](const Expr& w, const Expr& h, const Expr& a) {
    const Expr rate = matmul(exp(w), exp(h));
    return sum(rate) - sum(square(T) * log(rate + 1e-9)) + sum(square(a - T)) +
           mean(square(matmul(transpose(w), a)));
  });
  spadix::Adam adam(exec(), {0.01}, W, H, A);
  const auto step = [&] {
    const auto [loss, dW, dH, dA] = f(W, H, A);
    adam.step(dW, dH, dA);
    return loss;
  };

  Scalar first = 0;
  {
    const Recorder warm_up;
    first = step();
    EXPECT_THAT(warm_up.allocations, testing::Contains("spadix::graph::buffer"));
    // Without a BLAS, Kokkos Kernels launches its own dense product.
    EXPECT_THAT(warm_up.kernels,
                Each(testing::AnyOf(StartsWith("spadix::"), StartsWith("KokkosBlas::gemm"))));
    EXPECT_THAT(warm_up.regions, testing::Contains("spadix::value_and_grad::call"));
  }
  const Recorder steady;
  Scalar last = first;
  for (int k = 0; k < 40; ++k) last = step();
  EXPECT_THAT(steady.allocations, IsEmpty());
  EXPECT_THAT(steady.kernels, Each(testing::Not(StartsWith("spadix::pattern"))));
  EXPECT_LT(last, first);
}

TEST(SteadyIndices, AllocateNothingUntilTheyChange) {
  Generator random(3);
  const auto A = make<Csr<double>>(random.sample(Form::csr, 30, 30));
  const auto E = make<Dense<double>>(random.matrix(30, 4));
  const auto rows = view_of<int>({7, 2, 7});
  const auto labels = view_of<int>({1, 0, 3});
  const auto offsets = view_of<int>({0, 1, 3});
  std::uint64_t seed = 0;
  const auto f = spadix::value_and_grad(exec(), [&](const Expr& e) {
    const Expr taken = take_rows(matmul(spadix::stored::softmax(A), dropout(e, 0.5, ++seed)), rows);
    return cross_entropy(taken, labels) +
           norm(embedding_bag(e, rows, offsets, spadix::Reduce::max)) +
           sum(diagonal(concat_columns(take_rows(e, rows), spadix::take_rows(A, rows))));
  });
  spadix::Adagrad adagrad(exec(), {}, E);
  const auto step = [&] { adagrad.step(std::get<1>(f(spadix::gradient_as<Hybrid<double>>(E)))); };
  step();
  {
    const Recorder steady;
    for (int k = 0; k < 40; ++k) step();
    EXPECT_THAT(steady.allocations, IsEmpty());
    EXPECT_THAT(steady.kernels, Each(StartsWith("spadix::")));
  }
  const Recorder changing;
  std::int64_t after_warm_up = 0;
  for (int k = 0; k < 600; ++k) {
    if (k == 300) after_warm_up = changing.bytes;
    set_values(rows, {1.0 * random.below(30), 1.0 * random.below(30), 1.0 * random.below(30)});
    step();
  }
  EXPECT_LT(changing.bytes - after_warm_up, 10'000);
}

TEST(Pools, ATimeLoopOfPullbacksAllocatesNothingOnItsSecondSweep) {
  const auto A = make<Csr<double>>(Mat{{0.5, 0}, {0.25, 1}});
  const auto advance =
      spadix::vjp<Vector<double>>(exec(), [&](const Expr& x) { return matmul(A, square(x)); });
  const auto start = view_of<double>({0.5, 1});
  const auto sweep = [&] {
    Vector<double> x = start;
    std::vector<std::tuple_element_t<1, decltype(advance(x))>> pullbacks;
    for (int k = 0; k < 50; ++k) {
      const auto [next, pullback] = advance(x);
      x = next;
      pullbacks.push_back(pullback);
    }
    for (; !pullbacks.empty(); pullbacks.pop_back()) std::tie(x) = pullbacks.back()(x);
  };
  sweep();
  const Recorder second;
  sweep();
  EXPECT_THAT(second.allocations, IsEmpty());
}

TEST(Pools, NeverOverwriteAResultThatIsHeld) {
  std::vector<Csr<double>> sparse;
  std::vector<Kokkos::View<double*, Kokkos::LayoutStride, Memory>> slices;
  {
    const auto f = spadix::grad(exec(), [](const Expr& a, const Expr& x) { return sum(a * x); });
    for (int k = 1; k <= 40; ++k) {
      const auto [dA, dX] =
          f(make<Csr<double>>(Mat{{2.0 * k}}), make<Dense<double>>(Mat{{1.0 * k}}));
      sparse.push_back(dA);
      slices.emplace_back(Kokkos::subview(dX, Kokkos::ALL, 0));
    }
  }
  for (int k = 1; k <= 40; ++k) {
    EXPECT_TRUE(near(values_of(sparse[k - 1]), {1.0 * k}));
    EXPECT_TRUE(near(values_of(slices[k - 1]), {2.0 * k}));
  }
}

TEST(Pools, EverythingIsFreedWithItsOwners) {
  Generator random(2);
  const auto A = make<Coo<double>>(random.sample(Form::coo, 50, 50));
  const auto f = [&](const Expr& b) {
    return sum(square(A + b) * transpose(b) + A * transpose(A));
  };
  const auto call = [&] {
    spadix::grad(exec(), f)(make<Csr<double>>(random.sample(Form::csr, 50, 50)));
  };
  call();
  const Recorder recorder;
  for (int k = 0; k < 50; ++k) call();
  EXPECT_EQ(recorder.bytes, 0);
  EXPECT_GT(recorder.peak_bytes, 20'000);
}

}  // namespace
}  // namespace test
