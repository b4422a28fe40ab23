#pragma once

#include <Kokkos_Macros.hpp>
#include <spadix/backends/runtime/types.hpp>

namespace spadix::detail {

/// y = alpha A x + beta u + gamma v, for one column. u and v may be null, and u may be y.
template <class Scalar>
struct ColumnUpdate {
  const Scalar* values;
  const Scalar* x;
  const Scalar* u;
  const Scalar* v;
  Scalar* y;
  Scalar alpha;
  Scalar beta;
  Scalar gamma;
  Offset x_stride = 1;
  Offset y_stride = 1;  // also of u and v

  /// Sets y[at] from its element of A x.
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset at, Scalar sum) const {
    Scalar result = alpha * sum;
    if (u != nullptr) result += beta * u[at];
    if (v != nullptr) result += gamma * v[at];
    y[at] = result;
  }
};

}  // namespace spadix::detail
