// Determinants, cofactors and inverses up to order 3, in double and without branches. Each says
// whether its result can be trusted. One that cannot goes to elimination.hpp.
#pragma once

#include <spadix/backends/runtime/compat.hpp>
#include <spadix/ops/products/determinants.hpp>

namespace spadix::detail {

/// Sets `y`, or for a determinant y[0], from the elements `a` of a matrix of T, by rows.
template <SquareFunction function, int n, class T>
KOKKOS_FORCEINLINE_FUNCTION bool closed_form(const double (&a)[n * n], double (&y)[n * n]) {
  // In this range no product of three overflows or underflows.
  int is_trusted = 1;
  SPADIX_UNROLL
  for (int k = 0; k < n * n; ++k) {
    const double size = math::fabs(a[k]);
    is_trusted &= int{size <= 0x1p300} & (int{size >= 0x1p-300} | int{size == 0});
  }

  double cofactors[n * n];
  double determinant = 0;
  double magnitudes = 0;  // of the determinant's terms
  SPADIX_UNROLL
  for (int k = 0; k < n * n; ++k) {
    double plus = 1;
    double minus = 0;
    if constexpr (n == 2) {
      plus = k == 1 || k == 2 ? -a[3 - k] : a[3 - k];
    } else if constexpr (n == 3) {
      const int next = (k / 3 + 1) % 3 * 3;
      const int last = (k / 3 + 2) % 3 * 3;
      plus = a[next + (k + 1) % 3] * a[last + (k + 2) % 3];
      minus = a[next + (k + 2) % 3] * a[last + (k + 1) % 3];
    }
    cofactors[k] = plus - minus;
    if (k >= n) continue;
    determinant += a[k] * cofactors[k];
    magnitudes += math::fabs(a[k]) * (math::fabs(plus) + math::fabs(minus));
  }

  // Terms that cancel lose more digits than pivoting would: twice as many for a needle.
  const double least = magnitudes * (sizeof(T) == 4 ? 0x1p-16 : 0x1p-8);
  if constexpr (function == SquareFunction::determinant) {
    y[0] = determinant;
    is_trusted &= int{math::fabs(determinant) >= least};
  } else if constexpr (function == SquareFunction::inverse) {
    const double factor = 1 / determinant;
    SPADIX_UNROLL
    for (int k = 0; k < n * n; ++k) y[k] = cofactors[k % n * n + k / n] * factor;
    is_trusted &= int{math::fabs(determinant) > least};
  } else {
    SPADIX_UNROLL
    for (int k = 0; k < n * n; ++k) y[k] = cofactors[k];
  }
  return is_trusted != 0;
}

}  // namespace spadix::detail
