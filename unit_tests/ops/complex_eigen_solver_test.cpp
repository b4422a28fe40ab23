#include <algorithm>
#include <complex>
#include <spadix/ops/implicit/eigen_solver.hpp>

#include "support/system_matrices.hpp"

namespace test::complex_eigen_solver {
namespace {

namespace detail = spadix::detail;
using spadix::EigenOptions;
using Number = std::complex<double>;
using Column = std::vector<Number>;

/// A ring with a magnetic flux: `middle` on the diagonal, and `link` to the next site.
struct Ring {
  int sites;
  double middle;
  Number link;

  Column times(const Column& x) const {
    Column y(sites);
    for (int i = 0; i < sites; ++i)
      y[i] =
          middle * x[i] + link * x[(i + 1) % sites] + std::conj(link) * x[(i + sites - 1) % sites];
    return y;
  }
  double value(int wave) const {
    return middle + 2 * (link * std::polar(1.0, 2 * std::acos(-1.0) * wave / sites)).real();
  }
  detail::Operand matrix(bool is_hermitian = true) const {
    std::vector<int> rows, columns;
    std::vector<Kokkos::complex<double>> values;
    for (int i = 0; i < sites; ++i) {
      rows.insert(rows.end(), {i, i, (i + 1) % sites});
      columns.insert(columns.end(), {i, (i + 1) % sites, i});
      values.emplace_back(middle, 0);
      values.emplace_back(link.real(), link.imag());
      values.emplace_back(link.real(), is_hermitian ? -link.imag() : link.imag());
    }
    return detail::describe(Coo<Kokkos::complex<double>>(exec(), sites, sites, view_of<int>(rows),
                                                         view_of<int>(columns),
                                                         view_of<Kokkos::complex<double>>(values)));
  }
};

Number inner(const Column& u, const Column& v) {
  Number sum = 0;
  for (std::size_t i = 0; i < u.size(); ++i) sum += std::conj(u[i]) * v[i];
  return sum;
}

Column less(Column y, Number factor, const Column& x) {
  for (std::size_t i = 0; i < y.size(); ++i) y[i] -= factor * x[i];
  return y;
}

std::vector<Column> columns_in(const Dense<double>& real_form) {
  const std::vector<double> numbers = values_of(real_form);
  const std::size_t cols = real_form.extent(1);
  std::vector<Column> columns(cols);
  for (std::size_t i = 0; i < real_form.extent(0); i += 2) {
    for (std::size_t j = 0; j < cols; ++j)
      columns[j].emplace_back(numbers[i * cols + j], numbers[(i + 1) * cols + j]);
  }
  return columns;
}

void expect_pairs(const Ring& a, const Ring& m, int k, const EigenOptions& options,
                  bool cuts_cluster = false) {
  const auto ctx = detail::make_context(exec()).with_pool();
  const detail::EigenSolver solver(ctx, "eigsh", a.matrix(),
                                   m.link == 0.0 ? std::nullopt : std::optional(m.matrix()), k,
                                   options);
  const Vector<double> values("w", k);
  const std::size_t rows = std::size_t{2} * a.sites;
  const Dense<double> vectors("V", rows, k), sides("b", rows, k), answers("z", rows, k);
  solver.write_pairs(ctx, detail::describe(values).values, detail::describe(vectors).values);
  set_values(sides, systems::noise(2 * a.sites * k));
  if (!cuts_cluster)
    solver.solve_projected(ctx, "eigsh", detail::describe(sides).values,
                           detail::describe(answers).values);

  std::vector<double> expected(a.sites);
  for (int wave = 0; wave < a.sites; ++wave) expected[wave] = a.value(wave) / m.value(wave);
  const double goal = options.which == EigenOptions::Which::largest ? 100 : options.shift;
  std::sort(expected.begin(), expected.end(),
            [&](double x, double y) { return std::abs(x - goal) < std::abs(y - goal); });
  std::sort(expected.begin(), expected.begin() + k);
  const auto w = values_of(values);
  const auto v = columns_in(vectors), b = columns_in(sides), z = columns_in(answers);
  for (int j = 0; j < k; ++j) {
    EXPECT_NEAR(w[j], expected[j], 1e-12);
    Column r = less(a.times(v[j]), w[j], m.times(v[j]));
    EXPECT_LT(std::abs(inner(r, r)), 1e-14);
    EXPECT_GT(v[j][solver.pivots()[j]].real(), 0);
    EXPECT_EQ(v[j][solver.pivots()[j]].imag(), 0);
    r = less(less(b[j], 1, a.times(z[j])), -w[j], m.times(z[j]));
    for (int i = 0; i < k; ++i) {
      EXPECT_NEAR(std::abs(inner(v[i], m.times(v[j]))), i == j ? 1 : 0, 1e-12);
      EXPECT_NEAR(std::abs(inner(v[i], m.times(z[j]))), 0, 1e-9);
      r = less(r, inner(v[i], b[j]), m.times(v[i]));
    }
    EXPECT_TRUE(cuts_cluster || std::abs(inner(r, r)) < 1e-11) << inner(r, r);
  }
}

TEST(ComplexEigenSolver, FindsTheWavesOfARing) {
  using Which = EigenOptions::Which;
  for (const int n : {9, 70}) {
    const Ring a{n, 2, std::polar(1.0, 3.0)};
    for (const Ring& m : {Ring{n, 1, 0}, Ring{n, 1, {0.1, 0.2}}}) {
      expect_pairs(a, m, 3, {});
      expect_pairs(a, m, 3, {Which::smallest, 0, EigenOptions::Method::block});
      expect_pairs(a, m, 2, {Which::largest});
      expect_pairs(a, m, 3, {Which::nearest, 1.2});
    }
  }
  expect_pairs({9, 2, {0.3, 0.8}}, {9, 1, 0}, 9, {});
}

TEST(ComplexEigenSolver, KeepsEqualValuesApartFromTheirMultiplesByI) {
  for (const int n : {12, 72}) {
    const Ring a{n, 2, {0, 1}};  // all but the outer two are there twice
    expect_pairs(a, {n, 1, 0}, 5, {});
    expect_pairs(a, {n, 1, 0}, 4, {}, true);
    expect_pairs({n, 3, 0}, {n, 1, 0}, 3, {}, true);
  }
}

TEST(ComplexEigenSolver, RefusesAComplexSymmetricMatrix) {
  const auto ctx = detail::make_context(exec());
  const Ring a{5, 2, {1, 1}};
  EXPECT_ERROR(detail::EigenSolver(ctx, "eigsh", a.matrix(false), std::nullopt, 1, {}),
               "not Hermitian: the entry at (0, 1) differs from the conjugate of that at (1, 0)");
}

}  // namespace
}  // namespace test::complex_eigen_solver
