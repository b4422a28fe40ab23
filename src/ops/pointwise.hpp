// out = f(a) or f(a, b), element by element, on arrays of one shape. `out` may be exactly an input.
// The adjoints are made of these same kernels, in grad/rules/pointwise.cpp.
#pragma once

#include <spadix/formats/array.hpp>

namespace spadix::detail::pointwise {

using Kernel = void(const Context& ctx, const Array& a, const Array& b, const Array& out);

Kernel add;
Kernel subtract;
Kernel multiply;
Kernel divide;

// These ignore b.
Kernel square;
Kernel exp;
Kernel log;

}  // namespace spadix::detail::pointwise
