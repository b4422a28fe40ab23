// The eager form of each op: what it refuses, and then its results against the oracle's.
#include <spadix/grad/eager.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

using testing::ElementsAre;

/// A messy sparse and two dense operands, with room for their cotangents.
class Eager : public testing::Test {
 protected:
  Eager() {
    for (double& x : samples[0].values) x = std::abs(x) + 0.25;
    A = make<Coo<double>>(samples[0]);
    dA = A.with_values(Vector<double>("dA", A.nnz()));
  }

  /// `forward` writes Y and `adjoint` reads it. `used` lists the operands that get a cotangent.
  void expect(const std::function<Mat(const std::vector<Mat>&)>& oracle,
              const std::vector<int>& used,
              const std::function<void(const Dense<double>&)>& forward,
              const std::function<void(const Dense<double>&)>& adjoint) {
    Freezer freezer;
    const auto with = [&](int k, const Sample& x) {
      std::vector<Mat> all{samples[0].dense(), samples[1].dense(), samples[2].dense()};
      all[k] = x.dense();
      freezer.start_run();
      return oracle(all);
    };
    const Mat value = with(0, samples[0]);
    const Mat weights =
        value.rank == 1 ? random.matrix(value.cols, 1) : random.matrix(value.rows, value.cols);
    const auto Y = make<Dense<double>>(weights * not_a_number);
    expect_refusals(used.front(), Y, forward, adjoint);
    forward(Y);
    EXPECT_TRUE(near(values_of(Y), value.elements, 1e-13));

    fill(dA, not_a_number);
    fill(dB, not_a_number);
    fill(dC, not_a_number);
    adjoint(make<Dense<double>>(weights));
    const std::vector<std::vector<double>> cotangents{values_of(dA), values_of(dB), values_of(dC)};
    for (const int k : used) {
      EXPECT_TRUE(
          near(cotangents[k],
               finite_differences([&](const Sample& x) { return with(k, x); }, samples[k], weights),
               1e-7));
    }
  }

  /// With a wrong shape, shared memory or an empty object in each place in turn.
  void expect_refusals(int first, const Dense<double>& Y,
                       const std::function<void(const Dense<double>&)>& forward,
                       const std::function<void(const Dense<double>&)>& adjoint) {
    const auto outputs = [&] {
      return std::vector{values_of(Y), values_of(dA), values_of(dB), values_of(dC)};
    };
    fill(Y, 7);
    fill(dA, 7);
    fill(dB, 7);
    fill(dC, 7);
    const auto before = outputs();

    const Dense<double> wrong("wrong", 7, 11);
    EXPECT_ERROR(forward(wrong), "7 x 11");
    EXPECT_ERROR(adjoint(wrong), "7 x 11");
    EXPECT_ERROR(forward(Dense<double>()), "0 x 0");
    EXPECT_ERROR(adjoint(Dense<double>()), "0 x 0");
    const auto at = [&](double* data) { return Dense<double>(data, Y.extent(0), Y.extent(1)); };
    const std::array inputs{A.values().data(), B.data(), C.data()};
    const std::array cotangents{dA.values().data(), dB.data(), dC.data()};
    EXPECT_ERROR(forward(at(inputs.at(first))), "shares memory with an input");
    EXPECT_ERROR(adjoint(at(cotangents.at(first))), "shares memory with an input");

    const auto with = [](auto& operand, const auto& other, const auto& body) {
      const auto kept = std::exchange(operand, other);
      body();
      operand = kept;
    };
    if (first == 0) {
      with(A, Coo<double>(), [&] {
        EXPECT_ERROR(forward(Y), "default-constructed");
        EXPECT_ERROR(adjoint(Y), "default-constructed");
      });
      with(dA, Coo<double>(), [&] { EXPECT_ERROR(adjoint(Y), "default-constructed"); });
      with(dA, A, [&] { EXPECT_ERROR(adjoint(Y), "shares memory with an input"); });
    } else {
      with(dB, Strided<double>(wrong), [&] { EXPECT_ERROR(adjoint(Y), "7 x 11"); });
      with(dB, B, [&] { EXPECT_ERROR(adjoint(Y), "shares memory with an input"); });
    }
    EXPECT_EQ(outputs(), before);
  }

  Generator random{1};
  std::vector<Sample> samples{random.sample(Form::coo, 4, 4, 0.5, Tidiness::messy),
                              sample_of(Form::strided, random.matrix(4, 4) + 2),
                              random.sample(Form::strided, 4, 4)};
  Coo<double> A;
  Coo<double> dA;
  Strided<double> B = make<Strided<double>>(samples[1]);
  Strided<double> C = make<Strided<double>>(samples[2]);
  Strided<double> dB = make<Strided<double>>(samples[1]);
  Strided<double> dC = make<Strided<double>>(samples[2]);
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists
#define LIST(...) __VA_ARGS__
#define EXPECT_EAGER(op, oracle, used, arguments, cotangents)                      \
  {                                                                                \
    SCOPED_TRACE(#op);                                                             \
    expect([&](const std::vector<Mat>& x) { return oracle; }, {LIST used},         \
           [&](const Dense<double>& Y) { spadix::op(exec(), LIST arguments, Y); }, \
           [&](const Dense<double>& dY) {                                          \
             spadix::op##_adjoint(exec(), LIST arguments, dY, LIST cotangents);    \
           });                                                                     \
  }
#define ON_SPARSE(op) EXPECT_EAGER(op, op(x[0]), (0), (A), (dA))
#define ON_DENSE(op) EXPECT_EAGER(op, op(x[1]), (1), (B), (dB))
#define ON_BOTH(op) EXPECT_EAGER(op, op(x[0], x[1]), (0, 1), (A, B), (dA, dB))
#define WITH(op, ...) EXPECT_EAGER(op, op(x[0], __VA_ARGS__), (0), (A, __VA_ARGS__), (dA))
// NOLINTEND(bugprone-macro-parentheses)

TEST_F(Eager, ElementByElement) {
  EXPECT_EAGER(add, x[0] + x[1], (0, 1), (A, B), (dA, dB));
  EXPECT_EAGER(subtract, x[0] - x[1], (0, 1), (A, B), (dA, dB));
  EXPECT_EAGER(multiply, 3 * x[0], (0), (3.0, A), (dA));
  EXPECT_EAGER(divide, x[0] / x[1], (0, 1), (A, B), (dA, dB));
  EXPECT_EAGER(where, where(x[0], x[1], x[2]), (0, 1, 2), (A, B, C), (dA, dB, dC));
  ON_SPARSE(exp);
  ON_DENSE(log);
  ON_SPARSE(log1p);
  ON_SPARSE(sqrt);
  ON_DENSE(rsqrt);
  ON_SPARSE(square);
  ON_SPARSE(sin);
  ON_SPARSE(cos);
  ON_SPARSE(tanh);
  ON_SPARSE(sigmoid);
  ON_SPARSE(softplus);
  ON_SPARSE(log_sigmoid);
  ON_SPARSE(expm1);
  ON_SPARSE(erf);
  ON_SPARSE(gelu);
  ON_SPARSE(abs);
  ON_SPARSE(relu);
  ON_SPARSE(stop_gradient);
  ON_BOTH(maximum);
  ON_BOTH(minimum);
  WITH(pow, 3);
  WITH(leaky_relu, 0.5);
  WITH(elu, 0.5);
  WITH(clamp, 0.25, 0.75);
  WITH(dropout, 0.5, 1);
}

TEST_F(Eager, ProductsAndReductions) {
  EXPECT_EAGER(addmm, addmm(x[2], x[1], x[0]), (0, 1, 2), (C, B, A), (dC, dB, dA));
  EXPECT_EAGER(stored::matmul, stored::matmul(x[0], x[1], Reduce::max), (0, 1), (A, B, Reduce::max),
               (dA, dB));
  ON_BOTH(matmul);
  ON_BOTH(dot);
  ON_BOTH(mse);
  ON_BOTH(cross_entropy);
  ON_SPARSE(transpose);
  ON_SPARSE(sum);
  ON_SPARSE(norm);
  WITH(mean, 0);
  WITH(softmax, 1);
  WITH(log_softmax, 0);
  WITH(logsumexp, 1);
  WITH(stored::logsumexp, 0);
  WITH(stored::softmax, 1);
  WITH(stored::log_softmax, 0);
  WITH(stored::max, 1);
  WITH(stored::min, 0);
  WITH(stored::mean, 1);
  const auto cosine = [](const auto& a) { return cos(a); };
  WITH(stored::map, cosine);
}

TEST_F(Eager, IndexingAndFormats) {
  const Ints grid = picks(4, 4, 1, 4);
  const Ints list = ints({3, 0, 3});
  const Ints offsets = ints({0, 2, 3});
  EXPECT_EAGER(scatter_add, scatter_add(x[0], 1, grid, x[1]), (0, 1), (A, 1, grid, B), (dA, dB));
  EXPECT_EAGER(convert, x[0], (0), (A), (dA));
  WITH(gather, 0, grid);
  WITH(take_rows, list);
  WITH(embedding_bag, list, offsets, Reduce::mean);
  WITH(slice_columns, 1, 3);
  ON_SPARSE(diagonal);
  EXPECT_EAGER(solve, solve(x[1], x[0]), (0, 1), (B, A), (dB, dA));
  EXPECT_EAGER(solve_triangular, solve_triangular(x[0], x[1], Triangle::upper, Diagonal::unit),
               (0, 1), (A, B, Triangle::upper, Diagonal::unit), (dA, dB));
  ON_SPARSE(values);
  EXPECT_EAGER(with_values, with_values(x[2], x[1]), (1, 2), (C, B), (dC, dB));
  EXPECT_EAGER(assemble, assemble(x[2], x[1]), (1, 2), (C, B), (dC, dB));
  ON_BOTH(concat_columns);
}

TEST(EagerOutputs, AreComputedAtTheirOwnEntries) {
  const auto U = make<Dense<float>>(Mat{{1}, {2}});
  const auto V = make<Dense<float>>(Mat{{3, 4}});
  const Coo<float> S(exec(), 2, 2, view_of<int>({1, 0, 1}), view_of<int>({1, 0, 1}),
                     view_of<float>({9, 9, 9}));
  spadix::matmul(exec(), U, V, S);
  EXPECT_THAT(values_of(S), ElementsAre(8, 3, 0));

  const auto block = make<Dense<float>>(Mat(3, 2));
  spadix::values(exec(), spadix::transposed(S), Kokkos::subview(block, Kokkos::ALL, 1));
  EXPECT_THAT(values_of(block), ElementsAre(0, 8, 0, 3, 0, 0));

  const auto dX = make<Hybrid<float>>(Mat{{0, 0}, {9, 9}});
  spadix::square_adjoint(exec(), make<Dense<float>>(Mat{{1, 2}, {3, 4}}), S, dX);
  EXPECT_THAT(values_of(dX), ElementsAre(0, 64));
}

TEST(EagerOutputs, CountARepeatedEntryOnceInACotangentOfAnotherPattern) {
  const Coo<double> A(exec(), 1, 1, view_of<int>({0, 0}), view_of<int>({0, 0}),
                      view_of<double>({1, 2}));
  const Dense<double> dA("dA", 1, 1);
  spadix::square_adjoint(exec(), A, make<Dense<double>>(Mat{{1}}), dA);
  EXPECT_THAT(values_of(dA), ElementsAre(6));
}

TEST(EagerOutputs, AreUntouchedByAnError) {
  const auto X = make<Dense<double>>(Mat{{1, 2}});
  const auto Y = make<Dense<double>>(Mat{{7, 7}});
  EXPECT_ERROR(spadix::transpose(exec(), X, Y), "the result is 2 x 1 but output number 0 is 1 x 2");
  EXPECT_ERROR(spadix::exp(exec(), Y, Y), "shares memory with an input");
  EXPECT_ERROR(spadix::add(exec(), X, 2 * Expr(Y), Y), "shares memory with an input");
  const auto capturing = [&](const Expr& x) { return x + Y; };
  EXPECT_ERROR(spadix::stored::map(exec(), X, capturing, Y), "shares memory with an input");
  EXPECT_ERROR(spadix::exp(exec(), Dense<float>("X", 1, 2), Y), "holds float");
  EXPECT_ERROR(spadix::add_adjoint(exec(), X, X, X, Y, Y), "shares memory with another output");
  EXPECT_ERROR(spadix::take_rows(exec(), X, view_of<int>({1}), Y), "indices[0] is 1");
  EXPECT_THAT(values_of(Y), ElementsAre(7, 7));
}

}  // namespace
}  // namespace test
