// erf and GELU with their derivatives, without branches or calls, as in exp_log.hpp. With phi the
// normal density and Q its upper tail, each is e^(-z^2 / 2) or e^(-z^2) times a slow function of
// z = |x|, so the tails keep their relative accuracy.
//
// The coefficients minimize the largest relative error on 90 points, by reweighted least squares in
// 90 digits. That error is below 1e-8 for float, and 6e-17 for double.
#pragma once

#include <spadix/backends/primitives/exp_log.hpp>

namespace spadix::detail {
namespace gaussian {

/// The highest power's coefficient comes first.
template <class T, class... Rest>
KOKKOS_FORCEINLINE_FUNCTION T polynomial(T x, double first, Rest... rest) {
  T sum = static_cast<T>(first);
  ((sum = sum * x + static_cast<T>(rest)), ...);
  return sum;
}

/// |x|, up to where e^(-z^2 / spread) has long underflowed.
template <int spread, class T>
KOKKOS_FORCEINLINE_FUNCTION T distance(T x) {
  constexpr T limit = Binary<T>::is_float ? (spread == 2 ? 15 : 11) : (spread == 2 ? 40 : 28);
  const T z = math::fabs(x);
  return z > limit ? limit : z;
}

/// factor e^(-z^2 / spread). The rounding of z^2 would cost z^2 units in the last place.
template <int spread, class T>
KOKKOS_FORCEINLINE_FUNCTION T bell(T factor, T z) {
  constexpr T scale = T(-1) / spread;
  const T high = Binary<T>::upper_half(z);
  return times_exp(factor, scale * high * high, scale * (z - high) * (z + high));
}

/// Q(z) e^(z^2 / 2)
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T scaled_tail(T z) {
  return Binary<T>::is_float
             ? polynomial(z, 0.00415154942, 0.0408707435, 0.183939798, 0.439246162, 0.5) /
                   polynomial(z, 0.0104062794, 0.102453883, 0.47133083, 1.20543016, 1.67637733, 1)
             : polynomial(z, 1.3958852838344137e-6, 3.7483305686481109e-5, 0.0004929439201383897,
                          0.0041068036390347705, 0.023704842532370686, 0.097969305858198031,
                          0.28993445560920152, 0.59488929950476149, 0.77545612642857246, 0.5) /
                   polynomial(z, 3.4989655206100775e-6, 9.3956713858394461e-5,
                              0.0012391261337336279, 0.010388186823231254, 0.060647858180766729,
                              0.25567893751939619, 0.78374110469978714, 1.7170862120239891,
                              2.5638473130921349, 2.3487968136599999, 1);
}

/// (Q(z) - z phi(z)) e^(z^2 / 2), with its one zero as a factor of its own.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T scaled_slope(T z) {
  const T to_zero = (T(0x1.80eadp-1) - z) + static_cast<T>(4.74901953168329049e-8);
  const T ratio =
      Binary<T>::is_float
          ? polynomial(z, 0.0104678854, 0.0958622915, 0.378453922, 0.754148697, 0.66507799) /
                polynomial(z, 0.0262389522, 0.220571942, 0.794084384, 1.39953782, 1)
          : polynomial(z, 4.7890940671179322e-6, 0.00012428136063619243, 0.0015511439732192123,
                       0.012077355202265636, 0.064178668830606076, 0.2403274923783239,
                       0.63300520211675059, 1.1320393349130534, 1.2540381581227267,
                       0.66507799513143428) /
                polynomial(z, 1.2004478598516247e-5, 0.00030250230730942406, 0.0036659423320254796,
                           0.027652870622845796, 0.14176668848941793, 0.50881979099754744,
                           1.2719576738086442, 2.1267993658525899, 2.1511636491808569, 1);
  return to_zero * ratio;
}

/// erf(x) / x for |x| <= 1, from x^2.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T erf_ratio(T s) {
  return Binary<T>::is_float
             ? polynomial(s, 7.85357917e-5, -0.000801013924, 0.00518832584, -0.026853814,
                          0.112835853, -0.376126259, 1.12837917)
             : polynomial(s, -7.7793545693143256e-10, 1.3710934284539184e-8, -1.620630721105232e-7,
                          1.6447131370447831e-6, -1.492471235193617e-5, 0.00012055293583940905,
                          -0.00085483259297493021, 0.0052239776061334525, -0.026866170643114404,
                          0.11283791670944215, -0.37612638903183521, 1.1283791670955126);
}

}  // namespace gaussian

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_erf(T x) {
  const T z = gaussian::distance<1>(x);
  const T tail = gaussian::scaled_tail(z * static_cast<T>(1.41421356237309504880));
  const T outer = 1 - times_exp(2 * tail, -z * z, -T(0));
  const T inner = x * gaussian::erf_ratio(z * z);
  return z < 1 ? inner : x < 0 ? -outer : outer;
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T erf_slope_at(T x) {
  return gaussian::bell<1>(static_cast<T>(1.12837916709551257390), gaussian::distance<1>(x));
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T erf_curvature_at(T x) {
  const T z = gaussian::distance<1>(x);
  return gaussian::bell<1>(static_cast<T>(2.25675833419102514779) * (x < 0 ? z : -z), z);
}

/// max(x, 0) - z Q(z)
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T simd_gelu(T x) {
  const T z = gaussian::distance<2>(x);
  return (x > 0 ? x : T(0)) - gaussian::bell<2>(z * gaussian::scaled_tail(z), z);
}

/// The slopes at x and -x add up to 1.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T gelu_slope_at(T x) {
  const T z = gaussian::distance<2>(x);
  const T on_left = gaussian::bell<2>(gaussian::scaled_slope(z), z);
  return x > 0 ? 1 - on_left : on_left;
}

/// (2 - z^2) phi(z)
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T gelu_curvature_at(T x) {
  const T z = gaussian::distance<2>(x);
  const T to_zero = (T(0x1.6a09e8p+0) - z) - static_cast<T>(9.50060553418233113e-8);
  const T sum = z + static_cast<T>(1.41421356237309504880);
  return gaussian::bell<2>(static_cast<T>(0.39894228040143267794) * to_zero * sum, z);
}

}  // namespace spadix::detail
