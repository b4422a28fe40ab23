#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <type_traits>

namespace Kokkos {  // NOLINT(readability-identifier-naming)
template <class Real>
class complex;  // NOLINT(readability-identifier-naming)
}

namespace spadix::detail {

using Index = std::int32_t;   // a row or a column
using Offset = std::int64_t;  // a count, a position among entries, and all address arithmetic

inline constexpr Offset max_extent = std::numeric_limits<Index>::max();

inline constexpr Offset cache_line = 64;  // bytes

/// Shared ownership of an array in an execution space's memory.
template <class T>
using Buffer = std::shared_ptr<T>;

/// Which kinds of execution space can reach an allocation.
struct Access {
  bool host = false;
  bool device = false;
};

/// False in a build with SPADIX_ENABLE_COMPLEX=OFF, which leaves out the files `complex_*.cpp`. So
/// a call into one stands under `if constexpr (has_complex)`.
#ifdef SPADIX_NO_COMPLEX
inline constexpr bool has_complex = false;
#else
inline constexpr bool has_complex = true;
#endif

/// `extended` is the pair of doubles of primitives/extended.hpp, which users' data never has. A
/// complex number is a pair too, with its real part first. Only kernels that say so take either.
enum class ScalarType { float32, float64, extended, complex_float, complex_double };

constexpr bool is_complex(ScalarType type) {
  return type == ScalarType::complex_float || type == ScalarType::complex_double;
}

/// The type of a number's real part, and the complex type with such parts.
constexpr ScalarType real_type(ScalarType type) {
  return type == ScalarType::complex_float    ? ScalarType::float32
         : type == ScalarType::complex_double ? ScalarType::float64
                                              : type;
}
constexpr ScalarType complex_type(ScalarType type) {
  return real_type(type) == ScalarType::float32 ? ScalarType::complex_float
                                                : ScalarType::complex_double;
}

template <class Scalar>
struct ScalarTraits {
  using Real = Scalar;
};
template <class T>
struct ScalarTraits<Kokkos::complex<T>> {
  using Real = T;
};
template <class Scalar>
using RealOf = typename ScalarTraits<std::remove_const_t<Scalar>>::Real;
template <class Scalar>
inline constexpr bool is_complex_scalar =
    !std::is_same_v<RealOf<Scalar>, std::remove_const_t<Scalar>>;
template <class T>
inline constexpr bool is_scalar_number = std::is_floating_point_v<RealOf<T>>;

template <class Scalar>
constexpr ScalarType scalar_type_of() {
  using Real = RealOf<Scalar>;
  static_assert(std::is_same_v<Real, float> || std::is_same_v<Real, double>,
                "spadix computes in float and double, and in Kokkos::complex of them");
  static_assert(has_complex || !is_complex_scalar<Scalar>,
                "this spadix has no complex numbers: build it with -DSPADIX_ENABLE_COMPLEX=ON");
  const ScalarType real = std::is_same_v<Real, float> ? ScalarType::float32 : ScalarType::float64;
  return is_complex_scalar<Scalar> ? complex_type(real) : real;
}

constexpr Offset size_of(ScalarType type) {
  return type == ScalarType::float32                                        ? 4
         : type == ScalarType::float64 || type == ScalarType::complex_float ? 8
                                                                            : 16;
}

constexpr double epsilon_of(ScalarType type) {
  return real_type(type) == ScalarType::float32 ? 0x1p-23 : 0x1p-52;
}

constexpr const char* name_of(ScalarType type) {
  return type == ScalarType::float32          ? "float"
         : type == ScalarType::float64        ? "double"
         : type == ScalarType::complex_float  ? "Kokkos::complex<float>"
         : type == ScalarType::complex_double ? "Kokkos::complex<double>"
                                              : "extended";
}

[[noreturn]] void refuse_scalar(ScalarType type);

/// Calls `body` with a zero of the C++ type that `type` stands for. Throws for a complex one.
template <class Body>
void with_scalar(ScalarType type, const Body& body) {
  if (is_complex(type)) refuse_scalar(type);
  if (type == ScalarType::float32) {
    body(0.0F);
  } else {
    body(0.0);
  }
}

constexpr Offset ceil_div(Offset count, Offset size) { return (count + size - 1) / size; }

}  // namespace spadix::detail
