// What the kernels of the Krylov methods share.
#pragma once

#include <spadix/backends/primitives/panels.hpp>
#include <spadix/formats/structure/array.hpp>

namespace spadix::detail {

/// A host's number for each column. It travels with the launch, since an upload would wait.
struct PerColumn {
  double numbers[most_panel_columns] = {};

  KOKKOS_FUNCTION double operator[](int j) const { return numbers[j]; }
  KOKKOS_FUNCTION double& operator[](int j) { return numbers[j]; }
};

/// y + a x, where a == 0 ignores x: a column that has stopped may hold anything.
template <class Scalar>
KOKKOS_FORCEINLINE_FUNCTION Scalar plus_multiple(Scalar y, Scalar a, Scalar x) {
  const Scalar sum = y + a * x;
  return a == Scalar{0} ? y : sum;
}

/// Those of the norm for residuals; null for ones.
template <class Scalar>
struct ResidualWeights {
  const Scalar* data;

  KOKKOS_FORCEINLINE_FUNCTION double operator()(Offset k, double value) const {
    return data != nullptr ? value * data[k] : value;
  }
};

/// <u, v>
template <class Scalar>
struct ColumnProducts : PanelKernel<Scalar, 0, 1> {
  const Scalar* u;
  const Scalar* v;

  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> /*f*/, Totals totals) const {
    totals[0] += double{u[k]} * v[k];
  }
};

/// <u, v>, and the weighted <r, r>, <r, v> and <v, v>.
template <class Scalar>
struct StepProducts : PanelKernel<Scalar, 0, 4> {
  const Scalar* u;
  const Scalar* v;
  const Scalar* r;
  ResidualWeights<Scalar> weighted;

  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> /*f*/, Totals totals) const {
    const double own = weighted(k, r[k]);
    const double step = weighted(k, v[k]);
    totals[0] += double{u[k]} * v[k];
    totals[1] += own * own;
    totals[2] += own * step;
    totals[3] += step * step;
  }
};

/// y += a x
template <class Scalar>
struct AddMultiple : PanelKernel<Scalar, 1, 0> {
  PerColumn a;
  const Scalar* x;
  Scalar* y;

  KOKKOS_FUNCTION void prepare(int j, Scalar* f) const { f[0] = static_cast<Scalar>(a[j]); }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> f, Totals /*totals*/) const {
    y[k] = plus_multiple(y[k], f[0], x[k]);
  }
};

/// y *= a
template <class Scalar>
struct ScaleColumns : PanelKernel<Scalar, 1, 0> {
  PerColumn a;
  Scalar* y;

  KOKKOS_FUNCTION void prepare(int j, Scalar* f) const { f[0] = static_cast<Scalar>(a[j]); }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> f, Totals /*totals*/) const {
    y[k] = plus_multiple(Scalar{0}, f[0], y[k]);
  }
};

/// Runs a kernel on panels of the shape of `like`. Its totals are the rows of `numbers` from
/// `first` on.
template <class Kernel>
void sweep_panel(const Context& ctx, const char* label, const Array& like, const Kernel& kernel,
                 const Array& numbers = {}, Offset first = 0) {
  for_panel(ctx, label, like.rows, like.cols, kernel, numbers.as<double>() + first * like.cols);
}

}  // namespace spadix::detail
