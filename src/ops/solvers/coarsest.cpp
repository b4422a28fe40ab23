#include <cmath>
#include <numeric>
#include <spadix/formats/structure/entries.hpp>
#include <spadix/ops/solvers/coarsest.hpp>
#include <tuple>
#include <utility>

namespace spadix::detail {
namespace {

/// Gauss-Jordan elimination in place, with complete pivoting that prefers the diagonal.
class DenseElimination {
 public:
  DenseElimination(std::vector<double> elements, Offset n)
      : n_(n), a_(std::move(elements)), rows_(n), columns_(n) {
    std::iota(rows_.begin(), rows_.end(), 0);
    std::iota(columns_.begin(), columns_.end(), 0);
  }

  /// Returns the least Rayleigh quotient above `noise`. A pivot with a lesser one becomes `ground`.
  double invert(double noise, double ground) {
    double least = 1;
    for (Offset k = 0; k < n_; ++k) {
      choose_pivot(k);
      // The column above the pivot is the rest of the vector whose energy the pivot is.
      double length = 1;
      for (Offset i = 0; i < k; ++i) length += at(i, k) * at(i, k);
      const double quotient = std::abs(at(k, k)) / length;
      if (quotient > noise) least = std::min(least, quotient);
      if (quotient > noise && (at(k, k) < 0 || rows_[k] != columns_[k])) is_definite = false;
      eliminate(k, quotient > noise ? at(k, k) : ground);
    }
    return least;
  }

  std::vector<double> inverse() {
    std::vector<double> result(a_.size());
    for (Offset i = 0; i < n_; ++i) {
      for (Offset j = 0; j < n_; ++j) result[columns_[i] * n_ + rows_[j]] = at(i, j);
    }
    return result;
  }

  bool is_definite = true;

 private:
  double& at(Offset i, Offset j) { return a_[i * n_ + j]; }

  void choose_pivot(Offset k) {
    Offset row = k;
    Offset column = k;
    double best = 0;
    for (Offset i = k; i < n_; ++i) {
      for (Offset j = k; j < n_; ++j) {
        const double size = std::abs(at(i, j)) * (i == j ? 4 : 1);
        if (size > best) std::tie(best, row, column) = std::tuple(size, i, j);
      }
    }
    for (Offset j = 0; j < n_; ++j) std::swap(at(k, j), at(row, j));
    for (Offset i = 0; i < n_; ++i) std::swap(at(i, k), at(i, column));
    std::swap(rows_[k], rows_[row]);
    std::swap(columns_[k], columns_[column]);
  }

  void eliminate(Offset k, double pivot) {
    at(k, k) = 1;
    for (Offset j = 0; j < n_; ++j) at(k, j) /= pivot;
    for (Offset i = 0; i < n_; ++i) {
      const double factor = i == k ? 0 : std::exchange(at(i, k), 0);
      if (factor == 0) continue;
      for (Offset j = 0; j < n_; ++j) at(i, j) -= factor * at(k, j);
    }
  }

  Offset n_;
  std::vector<double> a_;
  std::vector<Offset> rows_;
  std::vector<Offset> columns_;
};

template <class Scalar>
struct InverseTimes : Adds<double> {
  Strided<const double> inverse;
  Offset n;
  Strided<const Scalar> b;
  Strided<Scalar> x;

  struct Line : Span {
    Offset row;
  };
  KOKKOS_FORCEINLINE_FUNCTION Line line(Offset i) const { return {{0, n}, i}; }
  KOKKOS_FORCEINLINE_FUNCTION double total(const Line& line, Offset j, Steps steps) const {
    double sum = 0;
    for (Offset k = steps.begin; k < steps.end; k += steps.step)
      sum += inverse(line.row, k) * b(k, j);
    return sum;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset i, Offset j, double sum) const {
    x(i, j) = static_cast<Scalar>(sum);
  }
};

}  // namespace

CoarsestInverse::CoarsestInverse(const Context& ctx, const Grid& grid)
    : inverse(grid_array(ctx, grid.a.rows(), grid.a.rows())) {
  const Offset n = inverse.rows;
  densify(ctx, grid.a.support, grid.a.values, inverse);
  std::vector<double> a = ctx.read(inverse.as<const double>(), n * n);
  const std::vector<double> scales = ctx.read(grid.scales.as<const double>(), n);
  // It is eliminated with unit masses, so that its rounding errors are of one size.
  std::vector<double> units = scales;
  if (grid.masses) {
    units = ctx.read(grid.masses->as<const double>(), n);
    for (double& unit : units) unit = 1 / std::sqrt(unit);
  }
  double ground = 0;
  for (Offset k = 0; k < n * n; ++k) {
    a[k] *= units[k / n] * units[k % n];
    ground = std::max(ground, std::abs(a[k]));
  }
  DenseElimination elimination(std::move(a), n);
  least_quotient = elimination.invert(grid.noise, ground > grid.noise ? ground : 1);
  is_definite = elimination.is_definite;
  a = elimination.inverse();
  for (Offset k = 0; k < n * n; ++k)
    a[k] *= units[k / n] / scales[k / n] * (units[k % n] / scales[k % n]);
  ctx.upload(inverse.data, a.data(), inverse.bytes());
}

void CoarsestInverse::solve(const Context& ctx, bool transposed, const Array& b,
                            const Array& x) const {
  const auto elements = (transposed ? inverse.transposed() : inverse).strided<const double>();
  with_scalar(x.type, [&](auto zero) {
    using Scalar = decltype(zero);
    reduce_spans(
        ctx, "spadix::amg::coarsest", x.rows, x.cols, x.rows,
        InverseTimes<Scalar>{{}, elements, x.rows, b.strided<const Scalar>(), x.strided<Scalar>()});
  });
}

}  // namespace spadix::detail
