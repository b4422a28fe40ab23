#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <type_traits>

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

/// `extended` is the pair of doubles of primitives/extended.hpp. Users' data never has it, and only
/// kernels that say so take it.
enum class ScalarType { float32, float64, extended };

template <class Scalar>
constexpr ScalarType scalar_type_of() {
  static_assert(std::is_same_v<Scalar, float> || std::is_same_v<Scalar, double>,
                "spadix computes in float and double");
  return std::is_same_v<Scalar, float> ? ScalarType::float32 : ScalarType::float64;
}

constexpr Offset size_of(ScalarType type) {
  return type == ScalarType::float32 ? 4 : type == ScalarType::float64 ? 8 : 16;
}

constexpr double epsilon_of(ScalarType type) {
  return type == ScalarType::float32 ? 0x1p-23 : 0x1p-52;
}

constexpr const char* name_of(ScalarType type) {
  return type == ScalarType::float32   ? "float"
         : type == ScalarType::float64 ? "double"
                                       : "extended";
}

/// Calls `body` with a zero of the C++ type that `type` stands for.
template <class Body>
void with_scalar(ScalarType type, const Body& body) {
  if (type == ScalarType::float32) {
    body(0.0F);
  } else {
    body(0.0);
  }
}

constexpr Offset ceil_div(Offset count, Offset size) { return (count + size - 1) / size; }

}  // namespace spadix::detail
