// Kernels that compute in extended precision, for sums whose terms may cancel. Each array may have
// any scalar type, and a result is rounded to its own.
#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

enum class Arithmetic {
  add,
  subtract,
  multiply,
  multiply_if_both,  // 0 where either operand is
  divide
};

/// Element by element.
void extended_arithmetic(const Context& ctx, Arithmetic arithmetic, const Array& a, const Array& b,
                         const Array& out);

/// y = a x, where a is sparse or dense.
void extended_product(const Context& ctx, const Operand& a, const Array& x, const Array& y);

/// r = b - a x
void extended_residual(const Context& ctx, const Operand& a, const Array& b, const Array& x,
                       const Array& r);

}  // namespace spadix::detail
