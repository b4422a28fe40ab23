#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// `x`, sparse if it is or if structure shows where it can be other than zero.
Expr without_structural_zeros(const char* op, const Expr& x);

}  // namespace spadix::detail
