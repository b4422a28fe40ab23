#include <algorithm>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/ops/solvers/arnoldi_basis.hpp>
#include <spadix/ops/solvers/panel_kernels.hpp>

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

  KOKKOS_FUNCTION void operator()(Offset item) const {
    const Offset i = item / width;
    const Offset j = item % width;
    double projected = 0;
    for (Offset l = 0; l <= last; ++l) {
      const Offset row = l > i ? l : i;
      const Offset column = l > i ? i : l;
      const double entry =
          row == last ? products(2 * column + 1, j) : gram(row * (row + 1) / 2 + column, j);
      projected += entry * products(2 * l, j);
    }
    coefficients(i, j) = 2 * products(2 * i, j) - projected;
    gram(last * (last + 1) / 2 + i, j) = products(2 * i + 1, j);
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
  if (static_cast<Offset>(vectors_.size()) > capacity_) reserve();
}

void ArnoldiBasis::reserve() {
  capacity_ = std::max<Offset>(64, 2 * capacity_);
  products_ = run_.numbers(2 * capacity_);
  coefficients_ = run_.numbers(capacity_ + 1);
  const Array larger = run_.numbers(capacity_ * (capacity_ + 1) / 2);
  if (gram_.size() > 0) copy(run_.ctx, gram_, larger.reshaped(gram_.rows, gram_.cols));
  gram_ = larger;
}

std::vector<double> ArnoldiBasis::orthogonalize(const Array& w) {
  const auto count = static_cast<Offset>(vectors_.size());
  find_products(w);
  run_.add_up(products_, 0, 2 * count);
  for_each(run_.ctx, "spadix::gmres::coefficients", count * run_.width,
           BothRounds{products_.strided<const double>(), gram_.strided<double>(),
                      coefficients_.strided<double>(), count - 1, run_.width},
           count);
  subtract(w);
  run_.add_up(coefficients_, count, 1);
  return run_.read(coefficients_, count + 1);
}

void ArnoldiBasis::combine(const std::vector<double>& c, const Array& out) const {
  run_.ctx.upload(coefficients_.data, c.data(), static_cast<Offset>(c.size() * sizeof(double)));
  fill(run_.ctx, out, 0);
  subtract(out);
}

void ArnoldiBasis::find_products(const Array& w) const {
  const auto count = static_cast<Offset>(vectors_.size());
  with_scalar(w.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for (Offset first = 0; first < count; first += BasisGroup<Scalar>::size) {
      sweep_panel(run_.ctx, "spadix::gmres::products", w,
                  BasisProducts<Scalar>{{}, {vectors_, first}, w.as<Scalar>(), last().as<Scalar>()},
                  products_, 2 * first);
    }
  });
}

void ArnoldiBasis::subtract(const Array& w) const {
  const auto count = static_cast<Offset>(vectors_.size());
  with_scalar(w.type, [&](auto zero) {
    using Scalar = decltype(zero);
    // Backwards, since the caches still hold the last vectors that were read.
    constexpr Offset size = BasisGroup<Scalar>::size;
    for (Offset first = (count - 1) / size * size; first >= 0; first -= size) {
      const Strided<const double> own{coefficients_.as<double>() + first * w.cols, w.cols, 1};
      sweep_panel(run_.ctx, "spadix::gmres::subtract", w,
                  SubtractBasis<Scalar>{{}, {vectors_, first}, own, w.as<Scalar>()}, coefficients_,
                  count);
    }
  });
}

}  // namespace spadix::detail
