#include <spadix/ops/spmm.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using spadix::spmm;
using spadix::spmm_adjoint;
using spadix::transposed;

template <class Matrix>
class Spmm : public testing::Test {
 protected:
  using Value = typename Matrix::value_type;
  static constexpr double tolerance = tolerance_of<Value>;

  /// `run(alpha, x, beta, y)` must give alpha product(x) + beta y, and ignore y if beta is 0.
  template <class In, class Out, class Run, class Product>
  void expect_product(const Mat& x, const Product& product, const Run& run) {
    const Mat expected = product(x);
    const Mat before = random.matrix(expected.rows, expected.cols, expected.rank);
    const auto y = make<Out>(before);
    run(-2, make<In>(x), 0.5, y);
    EXPECT_TRUE(same(elements_of(y), -2 * expected + 0.5 * before, tolerance));
    fill(y, not_a_number);
    run(1, make<In>(x), 0, y);
    EXPECT_TRUE(same(elements_of(y), expected, tolerance));
  }

  template <class In, class Out, class Sparse>
  void expect_both_sides(const Sparse& A, const Mat& a, int width) {
    const int rank = static_cast<int>(In::rank);
    expect_product<In, Out>(
        rank == 1 ? random.matrix(1, a.cols, 1) : random.matrix(a.cols, width),
        [&](const Mat& x) { return matmul(a, x); },
        [&](double alpha, const In& x, double beta, const Out& y) {
          spmm(exec(), alpha, A, x, beta, y);
        });
    expect_product<In, Out>(
        random.matrix(width, a.rows, rank), [&](const Mat& x) { return matmul(x, a); },
        [&](double alpha, const In& x, double beta, const Out& y) {
          spmm(exec(), alpha, x, A, beta, y);
        });
  }

  template <class In = Dense<Value>, class Out = In>
  void expect_products(const Sample& sample, int width) {
    SCOPED_TRACE(testing::Message() << sample.name() << ", width " << width);
    const auto A = make<Matrix>(sample);
    expect_both_sides<In, Out>(A, sample.dense(), width);
    expect_both_sides<In, Out>(transposed(A), transpose(sample.dense()), width);
  }

  Sample sample(int rows, int cols, double density = 0.4) {
    return random.sample(form_of<Matrix>(), rows, cols, density);
  }

  Generator random{1};
};
TYPED_TEST_SUITE(Spmm, SparseTypes);

TYPED_TEST(Spmm, MatchesTheOracleAtEveryWidth) {
  for (int width = 0; width <= 270; ++width) this->expect_products(this->sample(7, 6), width);
  this->expect_products(this->sample(7, 6), 1001);
}

TYPED_TEST(Spmm, MatchesTheOracleInEveryLayout) {
  using Scalar = typename TypeParam::value_type;
  for (const double density : {0.02, 0.5}) {  // too few entries to repay packing, and enough
    for (const int width : {1, 3, 21, 130}) {
      const Sample sample = this->sample(19, 23, density);
      this->template expect_products<Left<Scalar>>(sample, width);
      this->template expect_products<Strided<Scalar>, Dense<Scalar>>(sample, width);
      this->template expect_products<Dense<Scalar>, Strided<Scalar>>(sample, width);
      this->template expect_products<Vector<Scalar>>(sample, 1);
    }
  }
}

TYPED_TEST(Spmm, HandlesNoEntriesAndZeroExtents) {
  for (const auto& [rows, cols] : {std::pair{2, 0}, {0, 2}, {0, 0}, {4, 3}}) {
    this->expect_products(this->sample(rows, cols, 0), 3);
    this->expect_products(this->sample(rows, cols, 1), 3);
  }
}

TYPED_TEST(Spmm, HandlesLongRowsAndManyThreads) {
  using Scalar = typename TypeParam::value_type;
  for (const int width : {2, 20, 150}) {
    this->expect_products(this->sample(9, 640), width);  // rows on both sides of the long-row limit
  }
  this->template expect_products<Vector<Scalar>>(this->sample(5, 3000, 0.9), 1);
  this->expect_products(this->sample(700, 900, 0.05), 100);
}

TYPED_TEST(Spmm, AdjointMatchesFiniteDifferences) {
  using Scalar = typename TypeParam::value_type;
  for (const bool flip : {false, true}) {
    for (const bool sparse_first : {true, false}) {
      const Sample a = this->sample(6, 5, 0.6);
      const int inner = flip == sparse_first ? 6 : 5;
      const Sample x = sparse_first ? this->random.sample(Form::left, inner, 3)
                                    : this->random.sample(Form::left, 3, inner);
      const auto product = [&](const Sample& sparse, const Sample& dense) {
        const Mat m = flip ? transpose(sparse.dense()) : sparse.dense();
        return sparse_first ? matmul(m, dense.dense()) : matmul(dense.dense(), m);
      };
      const Sample g = this->random.sample(Form::coo, product(a, x).rows, product(a, x).cols);
      const auto da = finite_differences([&](auto& s) { return product(s, x); }, a, g.dense());
      const auto dx = finite_differences([&](auto& s) { return product(a, s); }, x, g.dense());

      const auto A = make<TypeParam>(a);
      const auto X = make<Left<Scalar>>(x);
      const auto expect_adjoint = [&](const auto& factor, const auto& dY) {
        const auto dA = A.with_values(make<TypeParam>(a).values());
        const auto dX = make<Strided<Scalar>>(x);
        fill(dA, not_a_number);
        fill(dX, not_a_number);
        if (sparse_first) {
          spmm_adjoint(exec(), factor, X, dY, dA, dX);
        } else {
          spmm_adjoint(exec(), X, factor, dY, dX, dA);
        }
        EXPECT_TRUE(near(values_of(dA), da, std::max(this->tolerance, 1e-9)));
        EXPECT_TRUE(near(values_of(dX), dx, std::max(this->tolerance, 1e-9)));
      };
      const auto expect_for_cotangents = [&](const auto& factor) {
        expect_adjoint(factor, make<Dense<Scalar>>(g.dense()));
        expect_adjoint(factor, make<Coo<Scalar>>(g));
      };
      flip ? expect_for_cotangents(transposed(A)) : expect_for_cotangents(A);
    }
  }
}

TYPED_TEST(Spmm, GivesTheKnownAnswers) {
  using Scalar = typename TypeParam::value_type;
  const auto A = make<TypeParam>(Mat{{2, 1}, {0, 0}});
  const auto y = view_of<Scalar, double>({not_a_number, not_a_number});
  spmm(exec(), 1, A, view_of<Scalar>({3, 4}), 0, y);
  EXPECT_TRUE(near(values_of(y), {10, 0}));
  fill(y, not_a_number);
  spmm(exec(), 1, transposed(A), view_of<Scalar>({3, 4}), 0, y);
  EXPECT_TRUE(near(values_of(y), {6, 3}));

  // The transpose is cached, but its values are not. An absent row ignores what it would multiply.
  set_values(A, {5, 7});
  spmm(exec(), 1, transposed(A), view_of<Scalar, double>({3, infinity}), 0, y);
  EXPECT_TRUE(near(values_of(y), {15, 21}));

  const auto B = make<TypeParam>(Mat{{1, 2}, {0, 3}});
  const auto whole = make<Dense<Scalar>>(Mat{{1, 2, 0, 0}, {3, 4, 0, 0}});
  spmm(exec(), 1, B, Kokkos::subview(whole, Kokkos::ALL, std::pair(0, 2)), 0,
       Kokkos::subview(whole, Kokkos::ALL, std::pair(2, 4)));
  EXPECT_TRUE(same(elements_of(whole), {{1, 2, 7, 10}, {3, 4, 9, 12}}));
}

TEST(SpmmErrors, NameTheOperandsAndLeaveTheOutputAlone) {
  const auto A = make<Csr<double>>(Mat{{1, 0, 2}, {0, 3, 0}});
  const Dense<double> X("X", 3, 4);
  const auto Y = make<Dense<double>>(Mat(2, 4) + 9);
  EXPECT_ERROR(spmm(exec(), 1, transposed(A), X, 0, Y), "A is 3 x 2 and X is 3 x 4, so A X does");
  EXPECT_ERROR(spmm(exec(), 1, X, A, 0, Y), "so X A does not exist");
  EXPECT_ERROR(spmm(exec(), 1, A, Dense<double>("X", 3, 5), 0, Y), "Y is 2 x 4 but must be 2 x 5");
  EXPECT_ERROR(spmm(exec(), 1, A, Vector<double>("x", 3), 0, Y), "must be a vector of 2");
  EXPECT_ERROR(spmm(exec(), 1, A, Dense<float>("X", 3, 4), 0, Y), "double but X holds float");
  EXPECT_ERROR(spmm(exec(), 1, A, X, 0, Kokkos::subview(X, std::pair(1, 3), Kokkos::ALL)),
               "the output Y shares memory with X");
  EXPECT_ERROR(spmm_adjoint(exec(), A, X, Y, A, Dense<double>("dX", 3, 4)),
               "dA shares memory with A");
  const auto dA = A.with_values(view_of<double>({9, 9, 9}));
  EXPECT_ERROR(spmm_adjoint(exec(), A, X, Y, dA, Dense<double>("dX", 4, 3)), "dX is 4 x 3");
  EXPECT_ERROR(spmm_adjoint(exec(), A, X, X, dA, Dense<double>("dX", 3, 4)), "dY is 3 x 4");
  EXPECT_TRUE(same(elements_of(Y), Mat(2, 4) + 9));
  EXPECT_TRUE(near(values_of(dA), {9, 9, 9}));
}

TEST(SpmmSchedule, IsTheOneThatWasSelectedAndAllocatesNothingOnceWarm) {
  Mat matrix(3, 1000);
  matrix.elements.assign(matrix.elements.size(), 1);
  const auto A = make<Csr<float>>(matrix);
  const Dense<float> X("X", 1000, 8);
  const Dense<float> Y("Y", 3, 8);
  Recorder recorder;
  spmm(exec(), 1, A, X, 0, Y);
  EXPECT_EQ(
      std::count(recorder.kernels.begin(), recorder.kernels.end(), "spadix::pattern::team_starts"),
      uses_teams() || spadix::detail::has_device ? 1 : 0);
  spmm(exec(), 1, transposed(A), Y, 0, X);
  recorder.forget_events();
  spmm(exec(), 1, A, X, 0, Y);
  EXPECT_EQ(recorder.kernels.size(), 1U);
  spmm(exec(), 1, transposed(A), Y, 0, X);
  EXPECT_THAT(recorder.allocations, testing::IsEmpty());
}

TEST(SpmmHosts, EveryHostSpaceGivesTheSameBits) {
  using Host = Kokkos::HostSpace;
  const Sample s = Generator(5).sample(Form::coo, 500, 400, 0.2);
  const auto on_host = [](const auto& view) {
    return Kokkos::create_mirror_view_and_copy(Host(), view);
  };
  const spadix::detail::HostExec threads;
  const spadix::Coo<float, Host> A(threads, s.rows, s.cols, on_host(view_of<int>(s.row_indices)),
                                   on_host(view_of<int>(s.columns)),
                                   on_host(view_of<float>(s.values)));
  const auto X = on_host(make<Dense<float>>(Generator(6).matrix(400, 50) / 3));
  const auto product = [&](const auto& instance) {
    const Dense<float, Host> Y("Y", 500, 50);
    spmm(instance, 1, A, X, 0, Y);
    instance.fence();
    return std::vector<double>(Y.data(), Y.data() + Y.size());
  };
  EXPECT_EQ(product(threads), product(spadix::detail::SerialExec()));
  EXPECT_TRUE(near(product(threads), matmul(s.dense(), Generator(6).matrix(400, 50) / 3).elements,
                   tolerance_of<float>));
}

TEST(SpmmLarge, AddressesPast32Bits) {
  if (std::getenv("SPADIX_LARGE_TESTS") == nullptr) {
    GTEST_SKIP() << "it reserves 8.6 GB: set SPADIX_LARGE_TESTS to run it";
  }
  constexpr int last = 4'194'304;
  const Csr<float> A(exec(), 1, last + 1, view_of<int>({0, 1}), view_of<int>({last}),
                     view_of<float>({2}));
  const Dense<float> X(Kokkos::view_alloc(Kokkos::WithoutInitializing, "X"), last + 1, 512);
  fill(Kokkos::subview(X, last, Kokkos::ALL), 3);
  const Dense<float> Y("Y", 1, 512);
  spmm(exec(), 1, A, X, 0, Y);
  EXPECT_TRUE(same(elements_of(Y), Mat(1, 512) + 6));
}

}  // namespace
}  // namespace test
