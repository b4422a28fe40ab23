// The defining jobs at full size, and against PyTorch's results on real counts.
#include <spadix/spadix.hpp>

#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using spadix::Expr;

Expr likelihood(const Expr& T, const Expr& phi, const Expr& theta, bool poisson) {
  const Expr loss = -sum(T * log(matmul(phi, theta) + 1e-9));
  return poisson ? loss + sum(matmul(phi, theta)) : loss;
}

class Kos : public WithData {
 protected:
  template <class Matrix>
  static void expect_references(bool poisson, const std::vector<double>& references) {
    const auto T = spadix::read_matrix_market<Matrix>(exec(), data_path("matrices/kos.mtx.gz"));
    Mat phi(3430, 8);
    Mat theta(8, 6906);
    for (int k = 0; k < 8; ++k) {
      for (int i = 0; i < phi.rows; ++i) phi(i, k) = 0.1 + (7 * i + 3 * k) % 11 / 11.0;
      for (int j = 0; j < theta.cols; ++j) theta(k, j) = 0.1 + (5 * k + 2 * j) % 13 / 13.0;
    }
    const auto f = [&](const Expr& a, const Expr& b) { return likelihood(T, a, b, poisson); };
    const std::tuple at(make<Dense<double>>(phi), make<Dense<double>>(theta));
    const std::tuple ones(make<Dense<double>>(phi * 0 + 1), make<Dense<double>>(theta * 0 + 1));
    const auto [value, dphi, dtheta] = std::apply(spadix::value_and_grad(exec(), f), at);
    const auto [hphi, htheta] = spadix::hvp(exec(), f)(at, ones);
    const auto size = [](const Dense<double>& x) { return number(norm(elements_of(x))); };
    const std::vector<double> results{value,
                                      size(dphi),
                                      size(dtheta),
                                      elements_of(dphi).at(5, 3),
                                      elements_of(dtheta).at(2, 100),
                                      size(hphi),
                                      size(htheta)};
    for (std::size_t k = 0; k < results.size(); ++k) {
      EXPECT_NEAR(results[k], references[k], 1e-10 * std::abs(references[k])) << "row " << k;
    }
  }
};

// From PyTorch 2.14.1 on dense matrices in double.
TEST_F(Kos, TheSparseLikelihoodMatchesPyTorch) {
  const std::vector<double> references{-4.227906608172e+05, 6.358577881262e+03,  1.031471259622e+04,
                                       -9.680118771427e+00, -2.018131596167e+00, 1.215520113697e+04,
                                       1.934578091717e+04};
  expect_references<Csr<double>>(false, references);
  expect_references<Coo<double>>(false, references);
}

TEST_F(Kos, ThePoissonLossMatchesPyTorch) {
  const std::vector<double> references{5.858835469303e+07, 6.372387454612e+05, 4.436104698961e+05,
                                       3.867842958152e+03, 1.899800050222e+03, 1.153713924006e+06,
                                       8.130783681454e+05};
  expect_references<Csr<double>>(true, references);
  expect_references<Coo<double>>(true, references);
}

/// n x n, with ten unsorted entries of 2 in each row and each column.
Csr<double> scattered_matrix(int n) {
  std::vector<int> offsets(n + 1);
  std::vector<int> columns;
  for (int i = 0; i < n; ++i) {
    offsets[i + 1] = 10 * (i + 1);
    for (long k = 0; k < 10; ++k) columns.push_back(static_cast<int>((i * 7919L + k * 104729) % n));
  }
  const Vector<double> values("values", columns.size());
  Kokkos::deep_copy(values, 2.0);
  return {exec(), n, n, view_of<int>(offsets), view_of<int>(columns), values};
}

Dense<double> filled(int rows, int cols, double value) {
  Dense<double> view("dense", rows, cols);
  Kokkos::deep_copy(view, value);
  return view;
}

template <class View>
void expect_all(const View& view, double expected) {
  const auto items = span_of(view);
  const auto is_wrong = [&](double x) { return !(std::abs(x / expected - 1) < 1e-12); };
  EXPECT_EQ(std::count_if(items.begin(), items.end(), is_wrong), 0) << "first: " << items.at(0);
}

/// The same matrix in the form that takes the most preparing: out of order, and with a repeat.
Coo<double> shuffled_matrix(int n) {
  const Sample s = sample_from(scattered_matrix(n));
  Sample shuffled{Form::coo, n, n, {}, {}, {}, {}};
  for (std::size_t k = 0; k < s.values.size(); ++k) {
    const std::size_t p = k * 7919 % s.values.size();
    shuffled.add(s.row_indices[p], s.columns[p], p == 0 ? 1 : 2);
  }
  shuffled.add(s.row_indices[0], s.columns[0], 1);
  return make<Coo<double>>(shuffled);
}

template <class Matrix>
void expect_likelihood_in_two_gigabytes(Matrix (*matrix)(int), bool poisson) {
  constexpr int n = 1'000'000;
  const Recorder recorder;  // it counts the inputs too
  const Matrix T = matrix(n);
  const auto [loss, dphi, dtheta] =
      spadix::value_and_grad(exec(), [&](const Expr& phi, const Expr& theta) {
        return likelihood(T, phi, theta, poisson);
      })(filled(n, 16, 0.5), filled(16, n, 0.25));
  const double rate = 2 + 1e-9;
  EXPECT_NEAR(loss / ((poisson ? 2.0 * n * n : 0) - 20.0 * n * std::log(rate)), 1, 1e-12);
  expect_all(dphi, 0.25 * ((poisson ? n : 0) - 20 / rate));
  expect_all(dtheta, 0.5 * ((poisson ? n : 0) - 20 / rate));
  EXPECT_LT(recorder.peak_bytes, 2'000'000'000);
  std::cout << "peak bytes: " << recorder.peak_bytes << '\n';
}

TEST(JobD, TheSparseLikelihoodOfAMillionSquaredFitsInTwoGigabytes) {
  expect_likelihood_in_two_gigabytes(scattered_matrix, false);
}

TEST(JobD, ThePoissonLossOfAMillionSquaredFitsInTwoGigabytes) {
  expect_likelihood_in_two_gigabytes(shuffled_matrix, true);
}

TEST(JobC, GatherAfterAProductMatchesPyTorch) {
  const Kokkos::View<int**, Memory> indices("indices", 2, 1);
  set_values(indices, {0, 1});
  const auto f = [&](const Expr& x) { return sum(gather(matmul(x, x), 1, indices)); };
  const auto x = make<Dense<double>>(Mat{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}});
  const auto [value, dx] = spadix::value_and_grad(exec(), f)(x);
  EXPECT_EQ(value, 111);
  EXPECT_TRUE(same(elements_of(dx), {{2, 8, 7}, {4, 10, 8}, {3, 6, 0}}));
  EXPECT_THAT(spadix::explain(exec(), f)(x), testing::Not(testing::HasSubstr("matmul")));
}

/// Two entries in 100 million rows, so that even one number for each row would show.
Coo<float> two_entries() {
  return {exec(),
          100'000'000,
          3,
          view_of<int>({99'999'999, 7}),
          view_of<int>({2, 0}),
          view_of<float>({2, 3})};
}

TEST(JobA, AHybridOrSparseProductCostsOnlyTheRowsWithEntries) {
  const Coo<float> A = two_entries();
  const auto X = make<Dense<float>>(Mat{{1, 2}, {3, 4}, {5, 6}});
  const Recorder recorder;
  const auto times = [](const Expr& a, const Expr& x) { return matmul(a, x); };
  const auto [Y, pullback] = spadix::vjp<Hybrid<float>>(exec(), times)(A, X);
  EXPECT_TRUE(near(values_of(Y.row_indices()), {7, 99'999'999}));
  EXPECT_TRUE(near(values_of(Y), {3, 6, 10, 12}));
  const auto [dA, dX] = pullback(Y);
  EXPECT_TRUE(near(values_of(dA), {122, 15}));
  EXPECT_TRUE(near(values_of(dX), {9, 18, 0, 0, 20, 24}));
  EXPECT_TRUE(near(values_of(spadix::evaluate<Coo<float>>(exec(), times(A, X))), {3, 6, 10, 12}));
  EXPECT_EQ(spadix::evaluate<float>(exec(), sum(square(to_hybrid(times(A, X))))), 289);
  EXPECT_LT(recorder.peak_bytes, 100'000);
}

TEST(JobA, AnEmbeddingsHybridGradientAndItsStepCostOnlyTheirRows) {
  constexpr int rows = 2'000'000;
  const Dense<double> table = filled(rows, 2, 1);
  const auto indices = view_of<int>({rows - 1, 4, rows - 1});
  const Coo<double> batch(exec(), 1, rows, view_of<int>({0, 0}), view_of<int>({9, 4}),
                          view_of<double>({5, 1}));
  spadix::Rmsprop rmsprop(exec(), {0.125, 0.75, 0}, table);
  const Recorder recorder;
  const auto [dtable] = spadix::grad(exec(), [&](const Expr& e) {
    return sum(square(take_rows(e, indices))) + sum(square(matmul(batch, e)));
  })(spadix::gradient_as<Hybrid<double>>(table));
  rmsprop.step(dtable);
  EXPECT_LT(recorder.peak_bytes, 100'000);
  EXPECT_TRUE(near(values_of(dtable.row_indices()), {4, 9, rows - 1}));
  EXPECT_TRUE(near(values_of(dtable), {14, 14, 60, 60, 4, 4}));
  EXPECT_EQ(spadix::evaluate<double>(exec(), spadix::sum(table)), 2 * rows - 6 * 0.25);
}

Expr squared_product(const Expr& a, const Expr& b) { return sum(square(matmul(a, b))); }

TEST(JobE, DenseTimesAHugeSparseMatrixHasBothGradients) {
  constexpr int n = 400'000;
  const Recorder recorder;
  const Csr<double> A = scattered_matrix(n);
  const auto [loss, dX, dA] = spadix::value_and_grad(exec(), squared_product)(filled(8, n, 0.5), A);
  EXPECT_EQ(loss, 8.0 * n * 100);  // every element of the product is 10
  expect_all(dX, 400);
  expect_all(dA.values(), 80);
  EXPECT_TRUE(dA.pattern() == A.pattern());
  EXPECT_LT(recorder.peak_bytes, 700'000'000);
  std::cout << "peak bytes: " << recorder.peak_bytes << '\n';
}

TEST(JobE, AWideSparseMatrixTimesATallDenseOneHasBothGradients) {
  const Coo<float> A(exec(), 2, 100'000, view_of<int>({1, 0, 1}), view_of<int>({99'999, 5, 5}),
                     view_of<float>({1, 2, 3}));
  const Dense<float> X("X", 100'000, 1000);
  Kokkos::deep_copy(X, 0.5F);
  const Recorder recorder;
  const auto [loss, dA, dX] = spadix::value_and_grad(exec(), squared_product)(A, X);
  EXPECT_LT(recorder.peak_bytes, 410'000'000);  // dX alone is 400 MB
  EXPECT_EQ(loss, 5000);
  EXPECT_TRUE(near(values_of(dA), {2000, 1000, 2000}));
  expect_all(Kokkos::subview(dX, 5, Kokkos::ALL), 16);
  expect_all(Kokkos::subview(dX, 99'999, Kokkos::ALL), 4);
  EXPECT_EQ(spadix::evaluate<float>(exec(), spadix::sum(dX)), 20'000);
}

}  // namespace
}  // namespace test
