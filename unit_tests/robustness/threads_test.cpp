// What the application's threads may share, and that the library's own give the same bits each
// time.
#include <cstdio>
#include <cstdlib>
#include <future>
#include <spadix/spadix.hpp>

#include "support/containers.hpp"

namespace test {
namespace {

using spadix::Expr;

TEST(Threads, ShareMatricesPatternsAndExpressions) {
#ifdef KOKKOS_ENABLE_ATOMICS_BYPASS
  GTEST_SKIP() << "this Kokkos counts a view's references without atomics";
#endif
  using Host = Kokkos::HostSpace;
  using Indices = Kokkos::View<int*, Host>;
  const spadix::detail::SerialExec serial;
  if (serial.concurrency() > 1) GTEST_SKIP() << "this Kokkos has no Serial back end";
  Generator random(1);
  const auto on_host = [&](Sample& s) {
    const std::size_t nnz = s.values.size();
    return Coo<double, Host>(serial, s.rows, s.cols, Indices(s.row_indices.data(), nnz),
                             Indices(s.columns.data(), nnz),
                             Kokkos::View<double*, Host>(s.values.data(), nnz));
  };
  for (int round = 0; round < 20; ++round) {
    Sample a = random.sample(Form::coo, 60, 60, 0.2, Tidiness::messy);
    Sample b = random.sample(Form::coo, 60, 60, 0.2, Tidiness::messy);
    // Each thread has a function object and a pattern of its own, which come and go.
    const auto work = [&](const Coo<double, Host>& A, const Expr& shared) {
      const auto f = spadix::value_and_grad(serial, [&](const Expr& x, const Expr& own) {
        return sum(square(matmul(x, shared) + own * x)) + sum(slice_columns(x, 3, 40));
      });
      double total = 0;
      for (int k = 0; k < 3; ++k) {
        const auto [loss, dA, dB] = f(A, on_host(b));
        total += loss + spadix::evaluate<double>(serial, dot(dA, dB));
      }
      return total;
    };
    const auto expression = [](const Expr& x) { return sin(x) + transpose(x); };
    const double expected = work(on_host(a), expression(on_host(a)));

    const auto A = on_host(a);  // nothing is derived from it yet, so the threads race to do that
    std::vector<std::future<double>> results(4);
    {
      const Expr shared = expression(A);
      for (auto& result : results) result = std::async(std::launch::async, work, A, shared);
    }
    for (auto& result : results) EXPECT_EQ(result.get(), expected);
  }
}

/// A hash of the bits of results that are large enough for every thread to have a part in.
std::string digest_of_results() {
  Generator random(1);
  Sample tall = random.sample(Form::coo, 30'000, 40, 0.1, Tidiness::messy);
  for (int k = 0; k < 60'000; ++k) tall.add(7, random.below(40), random.value());
  const auto T = make<Coo<float>>(tall);
  const auto C = spadix::to_csr(exec(), T);
  const auto S = make<Csr<float>>(random.sample(Form::csr, 700, 700, 0.05));
  const auto U = make<Dense<float>>(random.matrix(30'000, 8));
  const auto V = make<Left<float>>(random.matrix(8, 40));
  const auto W = make<Dense<float>>(random.matrix(700, 70));
  const auto f = spadix::value_and_grad(exec(), [&](const std::vector<Expr>& sparse, const Expr& u,
                                                    const Expr& v, const Expr& w) {
    const Expr &c = sparse[0], &s = sparse[1];
    const Expr lower = solve_triangular(s / 40, w, spadix::Triangle::lower, spadix::Diagonal::unit);
    return sum(T * softplus(matmul(u, v))) + norm(matmul(transpose(c), u)) +
           norm(matmul(transpose(w), matmul(s, lower))) + norm(matmul(s, s)) +
           dot(spadix::stored::softmax(c, 0), c) +
           norm(spadix::stored::matmul(s, dropout(w, 0.5, 1), spadix::Reduce::max));
  });
  spadix::Adam adam(exec(), {}, C, S, U, V, W);
  std::string bits;
  const auto add = [&](const std::vector<double>& values) {
    for (const double x : values) EXPECT_TRUE(std::isfinite(x));
    bits.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
  };
  for (int step = 0; step < 2; ++step) {
    const auto [loss, sparse, dU, dV, dW] = f(std::vector{C, S}, U, V, W);
    adam.step(sparse, dU, dV, dW);
    for (const auto& values : {values_of(loss), values_of(sparse[0]), values_of(sparse[1]),
                               values_of(dU), values_of(dV), values_of(dW)}) {
      add(values);
    }
  }
  return "digest " + std::to_string(std::hash<std::string>()(bits)) + ".";
}

TEST(Results, RepeatBitForBitInThisProcessAndInAnother) {
  testing::GTEST_FLAG(death_test_style) = "threadsafe";  // which starts the program anew
  // It inherits this thread's binding to one core, from which it would choose one thread.
  setenv("OMP_NUM_THREADS",
         std::to_string(Kokkos::DefaultHostExecutionSpace().concurrency()).c_str(), 1);
  setenv("OMP_WAIT_POLICY", "passive", 1);
  const std::string digest = digest_of_results();
  EXPECT_EQ(digest_of_results(), digest);
  EXPECT_EXIT((std::fputs(digest.c_str(), stderr), std::_Exit(0)), testing::ExitedWithCode(0),
              testing::HasSubstr(digest));
}

}  // namespace
}  // namespace test
