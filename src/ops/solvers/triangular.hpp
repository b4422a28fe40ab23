// Triangular solves, on square matrices that are `in_row_order`.
#pragma once

#include <spadix/formats/structure/operand.hpp>
#include <spadix/ops/solvers/options.hpp>

namespace spadix::detail {

struct Levels;

/// The order in which to sweep one triangle. It is kept with the pattern.
std::shared_ptr<const Levels> levels_of(const Context& ctx, const Support& support,
                                        Triangle triangle);

/// x = T^-1 b, where T is one triangle of `a`, and x may be exactly b. The adjoints are db = T^-T
/// dx, and da = -db x^T on that triangle. All three may be batches. If `a` is complex, b and x are
/// in real form.
void solve_triangle(const Context& ctx, const Operand& a, Triangle triangle, Diagonal diagonal,
                    const Array& b, const Array& x);

/// The diagonal as one column, with 0 where it has no entry.
Array diagonal_of(const Context& ctx, const Operand& a);

/// The first row whose diagonal entry is absent, zero or NaN, or the count of rows. Those of a
/// batch are counted through, member after member. Fences.
Offset first_bad_pivot(const Context& ctx, const Operand& a);

}  // namespace spadix::detail
