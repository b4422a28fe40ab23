// Host numbers from contiguous arrays, for iterative methods. Each fences.
#pragma once

#include <spadix/formats/structure/array.hpp>

namespace spadix::detail {

/// The sum of a_k b_k, accumulated in double.
double inner_product(const Context& ctx, const Array& a, const Array& b);
double length_of(const Context& ctx, const Array& a);

/// The largest magnitude, or NaN if there is one. The array may have any strides.
double largest_magnitude(const Context& ctx, const Array& a);
/// The same for the reciprocals of the elements that are not 0.
double largest_reciprocal(const Context& ctx, const Array& a);

/// The magnitudes, in scratch memory.
Array magnitudes(const Context& ctx, const Array& a);

}  // namespace spadix::detail
