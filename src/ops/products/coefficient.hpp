#pragma once

#include <spadix/backends/runtime/types.hpp>

namespace spadix::detail {

/// A product's alpha or beta.
struct Coefficient {
  Coefficient(double real) : re(real) {}
  template <class Real>
  Coefficient(const Kokkos::complex<Real>& z) : re(z.real()), im(z.imag()), is_complex(true) {}

  Coefficient conjugate() const {
    Coefficient other = *this;
    other.im = -im;
    return other;
  }

  double re;
  double im = 0;
  bool is_complex = false;  // by its type, whatever its value
};

/// For the overloads that calls with real coefficients must not see.
template <class Alpha, class Beta>
using IfAnyComplex = std::enable_if_t<is_complex_scalar<Alpha> || is_complex_scalar<Beta>, int>;

}  // namespace spadix::detail
