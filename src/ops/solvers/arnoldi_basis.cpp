#include <algorithm>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/ops/solvers/arnoldi_basis.hpp>
#include <spadix/ops/solvers/panel_kernels.hpp>
#include <spadix/ops/solvers/real_form.hpp>

namespace spadix::detail {
namespace {

/// The vectors that one pass reads. A short group repeats its last.
template <class Scalar>
struct BasisGroup {
  static constexpr int size = 8;

  BasisGroup(const std::vector<Array>& all, Offset first)
      : count(static_cast<int>(std::min(Offset{size}, static_cast<Offset>(all.size()) - first))) {
    for (int m = 0; m < size; ++m) vectors[m] = all[first + std::min(m, count - 1)].as<Scalar>();
  }

  int count;
  const Scalar* vectors[size];
};

template <class Scalar>
struct BasisProducts : PanelKernel<Scalar, 0, 2 * BasisGroup<Scalar>::size> {
  BasisGroup<Scalar> group;
  const Scalar* w;
  const Scalar* last;

  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> /*f*/, Totals totals) const {
    const double own = w[k];
    const double other = last[k];
    SPADIX_UNROLL
    for (Offset m = 0; m < BasisGroup<Scalar>::size; ++m) {
      const double v = group.vectors[m][k];
      totals[2 * m] += v * own;
      totals[2 * m + 1] += v * other;
    }
  }
};

template <class Scalar>
struct SubtractBasis : PanelKernel<Scalar, BasisGroup<Scalar>::size, 1> {
  BasisGroup<Scalar> group;
  Strided<const double> coefficients;
  Scalar* w;

  KOKKOS_FUNCTION void prepare(int j, Scalar* f) const {
    SPADIX_UNROLL
    for (int m = 0; m < BasisGroup<Scalar>::size; ++m)
      f[m] = static_cast<Scalar>(m < group.count ? coefficients(m, j) : 0);
  }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> f, Totals totals) const {
    Scalar rest = w[k];
    SPADIX_UNROLL
    for (int m = 0; m < BasisGroup<Scalar>::size; ++m) rest -= f[m] * group.vectors[m][k];
    w[k] = rest;
    totals[0] += double{rest} * rest;
  }
};

/// The coefficients of both rounds together. It also files the new row of V^T V.
struct BothRounds {
  Strided<const double> products;
  Strided<double> gram;
  Strided<double> coefficients;
  Offset last;
  Offset width;
  int parts;

  /// <u, v> is <i u, i v>, so the last vector's products give those of its partner too.
  KOKKOS_FUNCTION double new_entry(Offset row, Offset column, Offset j) const {
    if (row == last) return products(2 * column + 1, j);
    return column % 2 == 0 ? products(2 * column + 3, j) : -products(2 * column - 1, j);
  }
  KOKKOS_FUNCTION void operator()(Offset item) const {
    const Offset i = item / width;
    const Offset j = item % width;
    double projected = 0;
    for (Offset l = 0; l <= last; ++l) {
      const Offset row = l > i ? l : i;
      const Offset column = l > i ? i : l;
      const double entry =
          row > last - parts ? new_entry(row, column, j) : gram(row * (row + 1) / 2 + column, j);
      projected += entry * products(2 * l, j);
    }
    coefficients(i, j) = 2 * products(2 * i, j) - projected;
    for (Offset row = last; row > last - parts && row >= i; --row)
      gram(row * (row + 1) / 2 + i, j) = new_entry(row, i, j);
  }
};

}  // namespace

void ArnoldiBasis::append(const Array& w, const std::vector<double>& lengths) {
  PerColumn inverses;
  for (int j = 0; j < run_.width; ++j) inverses[j] = lengths[j] > 0 ? 1 / lengths[j] : 0;
  with_scalar(w.type, [&](auto zero) {
    using Scalar = decltype(zero);
    sweep_panel(run_.ctx, "spadix::gmres::normalize", w,
                ScaleColumns<Scalar>{{}, inverses, w.as<Scalar>()});
  });
  vectors_.push_back(w);
  if (run_.parts > 1) times_i(run_.ctx, w, vectors_.emplace_back(run_.panel()));
  if (static_cast<Offset>(vectors_.size()) > capacity_) reserve();
}

void ArnoldiBasis::reserve() {
  capacity_ = std::max<Offset>(64, 2 * capacity_);
  products_ = run_.numbers(2 * capacity_);
  coefficients_ = run_.numbers(2 * capacity_ + 1);
  const Array larger = run_.numbers(capacity_ * (capacity_ + 1) / 2);
  if (gram_.size() > 0) copy(run_.ctx, gram_, larger.reshaped(gram_.rows, gram_.cols));
  gram_ = larger;
}

std::vector<double> ArnoldiBasis::orthogonalize(const Array& w) {
  const auto count = static_cast<Offset>(vectors_.size());
  const Offset width = run_.width;
  const Offset repeat = cancels_ ? count : 0;  // the first row of the last coefficients
  project_out(w, 0);
  if (cancels_) project_out(w, repeat);
  run_.add_up(coefficients_, repeat + count, 1);
  std::vector<double> found = run_.read(coefficients_, repeat + count + 1);
  for (Offset k = 0; k < repeat * width; ++k) found[repeat * width + k] += found[k];
  found.erase(found.begin(), found.begin() + repeat * width);

  for (Offset j = 0; j < width; ++j) {
    double removed = 0;
    for (Offset i = 0; i < count; ++i) removed += found[i * width + j] * found[i * width + j];
    cancels_ |= found[count * width + j] < 100 * epsilon_of(w.type) * removed;
  }
  return found;
}

void ArnoldiBasis::project_out(const Array& w, Offset first_row) const {
  const auto count = static_cast<Offset>(vectors_.size());
  find_products(w);
  run_.add_up(products_, 0, 2 * count);
  for_each(run_.ctx, "spadix::gmres::coefficients", count * w.cols,
           BothRounds{products_.strided<const double>(),
                      gram_.strided<double>(),
                      {coefficients_.as<double>() + first_row * w.cols, w.cols, 1},
                      count - 1,
                      w.cols,
                      run_.parts},
           count);
  subtract(w, first_row);
}

void ArnoldiBasis::combine(const std::vector<double>& c, const Array& out) const {
  run_.ctx.upload(coefficients_.data, c.data(), static_cast<Offset>(c.size() * sizeof(double)));
  fill(run_.ctx, out, 0);
  subtract(out, 0);
}

void ArnoldiBasis::find_products(const Array& w) const {
  const auto count = static_cast<Offset>(vectors_.size());
  with_scalar(w.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for (Offset first = 0; first < count; first += BasisGroup<Scalar>::size) {
      sweep_panel(run_.ctx, "spadix::gmres::products", w,
                  BasisProducts<Scalar>{
                      {}, {vectors_, first}, w.as<Scalar>(), vectors_.back().as<Scalar>()},
                  products_, 2 * first);
    }
  });
}

void ArnoldiBasis::subtract(const Array& w, Offset first_row) const {
  const auto count = static_cast<Offset>(vectors_.size());
  with_scalar(w.type, [&](auto zero) {
    using Scalar = decltype(zero);
    // Backwards, since the caches still hold the last vectors that were read.
    constexpr Offset size = BasisGroup<Scalar>::size;
    for (Offset first = (count - 1) / size * size; first >= 0; first -= size) {
      const Strided<const double> own{coefficients_.as<double>() + (first_row + first) * w.cols,
                                      w.cols, 1};
      sweep_panel(run_.ctx, "spadix::gmres::subtract", w,
                  SubtractBasis<Scalar>{{}, {vectors_, first}, own, w.as<Scalar>()}, coefficients_,
                  first_row + count);
    }
  });
}

}  // namespace spadix::detail
