// The scalar types that a file is read as: float, double, and Kokkos::complex of them.
#pragma once

#include <Kokkos_Complex.hpp>
#include <spadix/io/header.hpp>

/// Expands `each(Scalar)` for those that this build has.
#ifdef SPADIX_NO_COMPLEX
#define SPADIX_FOR_FILE_SCALARS(each) each(float) each(double)
#else
#define SPADIX_FOR_FILE_SCALARS(each) \
  each(float) each(double) each(Kokkos::complex<float>) each(Kokkos::complex<double>)
#endif

namespace spadix::detail {

/// Calls `body` with a zero of the C++ type that `type` stands for.
template <class Body>
void with_file_scalar(ScalarType type, const Body& body) {
  with_scalar(real_type(type), [&](auto zero) {
    if constexpr (has_complex) {
      if (is_complex(type)) return body(Kokkos::complex<decltype(zero)>());
    }
    body(zero);
  });
}

/// The element at (j, i) of a file that is not general, given that at (i, j).
template <class Scalar>
Scalar mirror_image(const MatrixHeader& header, const Scalar& value) {
  const bool skew = header.symmetry == Symmetry::skew;
  if constexpr (is_complex_scalar<Scalar>) {
    // A real file's imaginary parts stay +0, which is the side of a branch cut that they are on.
    const bool flips = header.is_complex && header.symmetry != Symmetry::symmetric;
    return {skew ? -value.real() : value.real(), flips ? -value.imag() : value.imag()};
  } else {
    return skew ? -value : value;
  }
}

/// Whether the file's symmetry lets its diagonal hold this value.
template <class Scalar>
bool suits_diagonal(const MatrixHeader& header, const Scalar& value) {
  if constexpr (is_complex_scalar<Scalar>) {
    if (header.symmetry == Symmetry::hermitian) return value.imag() == 0;
  }
  return header.symmetry != Symmetry::skew || value == Scalar();
}

}  // namespace spadix::detail
