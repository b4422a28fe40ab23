// Reductions of `in` over each axis on which `out` has extent 1. Over no elements they give 0.
// The two may be batches, of one length.
#pragma once

#include <spadix/formats/structure/array.hpp>

namespace spadix::detail {

/// The adjoint is Array::broadcast. If `out` is extended, `in` may have any scalar type.
void sum(const Context& ctx, const Array& in, const Array& out);

/// The largest element, or NaN if there is one.
void peak(const Context& ctx, const Array& in, const Array& out);

}  // namespace spadix::detail
