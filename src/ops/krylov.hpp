#pragma once

#include <spadix/formats/operand.hpp>
#include <spadix/ops/solve_options.hpp>

namespace spadix::detail {

/// x = a^-1 b for a square sparse `a`, one column after another. The adjoints are db = a^-T dx and
/// da = -db x^T. Throws Error, with `op` in front, unless each column's true residual is small
/// enough.
void solve_iteratively(const Context& ctx, const char* op, const Operand& a, const Array& b,
                       const Array& x, const SolveOptions& options);

/// Throws Error unless |b - a x| <= tolerance |b| in each column.
void check_solution(const Context& ctx, const char* op, const Operand& a, const Array& b,
                    const Array& x, double tolerance);

}  // namespace spadix::detail
