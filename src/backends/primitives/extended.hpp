// Numbers of about 32 digits, as the unevaluated sum of two doubles (Dekker, 1971). The range is
// that of double. Each operation errs by at most about 1e-31 of its operands' magnitudes.
#pragma once

#include <cmath>
#include <spadix/backends/runtime/compat.hpp>

namespace spadix::detail {

/// Without `keeps_infinities` a result past the range is NaN, and a loop of them vectorises.
template <bool keeps_infinities>
struct TwoDoubles {
  TwoDoubles() = default;
  KOKKOS_FORCEINLINE_FUNCTION TwoDoubles(double value) : high(value), low(0) {}

  /// `value + error`, where the error is much the smaller. Past the range there is no error.
  KOKKOS_FORCEINLINE_FUNCTION TwoDoubles(double value, double error)
      : high(value + error), low(error - (high - value)) {
    if (keeps_infinities && !math::isfinite(high)) *this = value;
  }

  KOKKOS_FORCEINLINE_FUNCTION friend TwoDoubles operator+(TwoDoubles a, TwoDoubles b) {
    const double sum = a.high + b.high;
    const double of_b = sum - a.high;
    return {sum, ((a.high - (sum - of_b)) + (b.high - of_b)) + (a.low + b.low)};
  }
  KOKKOS_FORCEINLINE_FUNCTION friend TwoDoubles operator-(TwoDoubles a, TwoDoubles b) {
    b.high = -b.high;
    b.low = -b.low;
    return a + b;
  }
  KOKKOS_FORCEINLINE_FUNCTION friend TwoDoubles operator*(TwoDoubles a, TwoDoubles b) {
    const double product = ::fma(a.high, b.high, 0.0);  // which no compiler fuses with a later sum
    return {product, ::fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high)};
  }
  KOKKOS_FORCEINLINE_FUNCTION friend TwoDoubles operator/(TwoDoubles a, TwoDoubles b) {
    const double quotient = a.high / b.high;
    return {quotient, (a - b * quotient).high / b.high};
  }

  double high;
  double low;
};

using Extended = TwoDoubles<true>;

}  // namespace spadix::detail
