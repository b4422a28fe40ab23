// Recognizing systems that have no solution, though rounding may have given them one. The system
// and the arrays hold double, and the checks throw SolveFailure.
#pragma once

#include <spadix/ops/solvers/profile.hpp>
#include <spadix/ops/solvers/supplied.hpp>

namespace spadix::detail {

inline constexpr const char* unsolvable =
    "the matrix is singular, or too nearly so for this precision, and the system has no solution";
inline constexpr const char* singular_remedy =
    ". Fix enough unknowns to make the matrix regular, as with spadix::dirichlet, or take the part "
    "outside its range out of the right-hand side";

/// The most common case needs no solve to tell: no fixed boundary, and a net source. With
/// `transposed`, the system is that of the transpose of the matrix that has the profile.
void require_balance(const char* op, const LinearSystem& system, const MatrixProfile& profile,
                     bool transposed, ScalarType precision, const Array& b);

/// For a matrix that was rounded to float: x must not be an effect of that rounding. If it is large
/// enough to be one, this solves once more, for a change of the rounding's size.
void require_stable_in_float(const char* op, const LinearSystem& system, const Array& b,
                             const Array& x, const SuppliedSolve& solve);

}  // namespace spadix::detail
