#pragma once

#include <functional>
#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// Sets x, which is contiguous and starts at 0, to the solution for the contiguous b.
using SuppliedSolve = std::function<void(const Array& b, const Array& x)>;

/// x = a^-1 b by a solver that is not ours, which is called once more if a column is in doubt.
/// Throws Error, and leaves x as it was, unless each column has |b - a x| <= tolerance |b| and
/// passes the Verdict.
void solve_and_judge(const Context& ctx, const char* op, const Operand& a,
                     const SuppliedSolve& solve, double tolerance, const Array& b, const Array& x);

}  // namespace spadix::detail
