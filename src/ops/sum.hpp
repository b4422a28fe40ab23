#pragma once

#include <spadix/formats/array.hpp>

namespace spadix::detail {

/// Sums `in` over each axis on which `out` has extent 1. The adjoint is Array::broadcast.
void sum(const Context& ctx, const Array& in, const Array& out);

}  // namespace spadix::detail
