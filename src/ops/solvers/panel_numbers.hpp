// How a panel kernel that is written once reads real numbers, or complex ones in real form. For
// those it runs over half the rows, and each factor and each total is two.
#pragma once

#include <Kokkos_Complex.hpp>
#include <complex>
#include <spadix/ops/solvers/panel_kernels.hpp>

namespace spadix::detail {

template <class ItsScalar>
struct RealNumbers {
  static constexpr int parts = 1;
  using Scalar = ItsScalar;
  using Number = Scalar;
  using Wide = double;
  using OnHost = double;

  struct OfColumns {
    PerColumn re;

    void set(int j, OnHost value) { re[j] = value; }
    KOKKOS_FUNCTION Wide operator[](int j) const { return re[j]; }
  };

  Offset width;

  /// Where the kernel's element k starts in a panel.
  KOKKOS_FORCEINLINE_FUNCTION Offset place(Offset k) const { return k; }
  KOKKOS_FORCEINLINE_FUNCTION Number get(const Scalar* v, Offset at) const { return v[at]; }
  KOKKOS_FORCEINLINE_FUNCTION void set(Scalar* v, Offset at, Number value) const { v[at] = value; }
  KOKKOS_FORCEINLINE_FUNCTION Wide weighted(ResidualWeights<Scalar> weights, const Scalar* v,
                                            Offset at) const {
    return weights(at, v[at]);
  }

  KOKKOS_FORCEINLINE_FUNCTION static void set_factor(Scalar* f, Offset m, Wide value) {
    f[m] = static_cast<Scalar>(value);
  }
  KOKKOS_FORCEINLINE_FUNCTION static Number factor(Factors<Scalar> f, Offset m) { return f[m]; }
  /// Total m gains conj(u) v.
  KOKKOS_FORCEINLINE_FUNCTION static void add(Totals totals, Offset m, Wide u, Wide v) {
    totals[m] += u * v;
  }
  /// Total m of column j, in a kernel and on the host.
  KOKKOS_FORCEINLINE_FUNCTION Wide total(const double* numbers, Offset m, int j) const {
    return numbers[m * width + j];
  }
  OnHost read(const double* numbers, Offset m, int j) const { return numbers[m * width + j]; }
};

template <class ItsScalar>
struct ComplexNumbers {
  static constexpr int parts = 2;
  using Scalar = ItsScalar;
  using Number = Kokkos::complex<Scalar>;
  using Wide = Kokkos::complex<double>;
  using OnHost = std::complex<double>;

  struct OfColumns {
    PerColumn re, im;

    void set(int j, OnHost value) {
      re[j] = value.real();
      im[j] = value.imag();
    }
    KOKKOS_FUNCTION Wide operator[](int j) const { return {re[j], im[j]}; }
  };

  Offset width;

  KOKKOS_FORCEINLINE_FUNCTION Offset place(Offset k) const {
    return width == 1 ? 2 * k : 2 * k - k % width;
  }
  KOKKOS_FORCEINLINE_FUNCTION Number get(const Scalar* v, Offset at) const {
    return {v[at], v[at + width]};
  }
  KOKKOS_FORCEINLINE_FUNCTION void set(Scalar* v, Offset at, const Number& value) const {
    v[at] = value.real();
    v[at + width] = value.imag();
  }
  KOKKOS_FORCEINLINE_FUNCTION Wide weighted(ResidualWeights<Scalar> weights, const Scalar* v,
                                            Offset at) const {
    return {weights(at, v[at]), weights(at + width, v[at + width])};
  }

  KOKKOS_FORCEINLINE_FUNCTION static void set_factor(Scalar* f, Offset m, const Wide& value) {
    f[2 * m] = static_cast<Scalar>(value.real());
    f[2 * m + 1] = static_cast<Scalar>(value.imag());
  }
  KOKKOS_FORCEINLINE_FUNCTION static Number factor(Factors<Scalar> f, Offset m) {
    return {f[2 * m], f[2 * m + 1]};
  }
  KOKKOS_FORCEINLINE_FUNCTION static void add(Totals totals, Offset m, const Wide& u,
                                              const Wide& v) {
    totals[2 * m] += u.real() * v.real() + u.imag() * v.imag();
    totals[2 * m + 1] += u.real() * v.imag() - u.imag() * v.real();
  }
  KOKKOS_FORCEINLINE_FUNCTION Wide total(const double* numbers, Offset m, int j) const {
    return {numbers[2 * m * width + j], numbers[(2 * m + 1) * width + j]};
  }
  OnHost read(const double* numbers, Offset m, int j) const {
    return {numbers[2 * m * width + j], numbers[(2 * m + 1) * width + j]};
  }
};

}  // namespace spadix::detail
