// Lower and upper bounds on a row of reals.
#pragma once

#include <spadix/formats/structure/operand.hpp>
#include <variant>

namespace spadix::detail {

using Bound = std::variant<double, Operand>;

template <class T>
Bound bound_of(const T& bound) {
  if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<double>(bound);
  } else {
    static_assert(is_operand<T> && !is_sparse<T>,
                  "a bound is a number or a view: for a sparse parameter, one like its values()");
    return describe(bound);
  }
}

/// All arrays are contiguous rows of one length and type, and results are scratch arrays.
struct Box {
  /// The bounds of one parameter's values. A number is rounded inwards. Throws unless each value
  /// has room.
  static Box of(const Context& ctx, const char* op, const NamedOperand& parameter,
                const Bound& lower, const Bound& upper);
  static Box unbounded(const Context& ctx, ScalarType type, Offset count);

  /// A number that equal boxes share.
  double checksum(const Context& ctx) const;

  /// Moves x to the nearest point within.
  void project(const Context& ctx, const Array& x) const;
  /// 0 for the elements that are fixed, or that lie at or beyond a bound at x + length v with v not
  /// pointing back, and 1 for the others.
  Array free_along(const Context& ctx, const Array& x, const Array& v, double length) const;
  /// The same at x itself, along `sign` v.
  Array free_at(const Context& ctx, const Array& x, const Array& v, double sign) const;

  Array lower;
  Array upper;
};

/// v where `free` is 1, and elsewhere 0. `out` may be v.
void keep_free(const Context& ctx, const Array& free, const Array& v, const Array& out);
/// Where `free` is 0, replaces the elements of v that are not finite with 0.
void clear_held_infinities(const Context& ctx, const Array& free, const Array& v);

}  // namespace spadix::detail
