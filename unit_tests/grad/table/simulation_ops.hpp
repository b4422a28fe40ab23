// The table's rows that take more than a line: each for the library, and for the oracle.
#pragma once

#include <spadix/grad/custom_op.hpp>
#include <spadix/grad/solve.hpp>

#include "support/check.hpp"

namespace test {

bool holds_float(const Expr& x);

/// s x^3 for a scalar s, with every kernel.
template <class Scalar>
spadix::CustomOp<Scalar> scaled_cube_op();

Expr scaled_cube(const Expr& x, const Expr& s);
inline Mat scaled_cube(const Mat& x, const Mat& s) { return s * pow(x, 3); }

/// The same as a pointwise op that keeps the zeros of x, for an s that broadcasts.
template <class Scalar>
spadix::CustomOp<Scalar> pointwise_cube_op();

Expr pointwise_cube(const Expr& x, const Expr& s);
inline Mat pointwise_cube(const Mat& x, const Mat& s) { return pow(x, 3) * to_dense(s); }

Expr solve_by_callbacks(const Expr& a, const Expr& b);
inline Mat solve_by_callbacks(const Mat& a, const Mat& b) { return solve(a, b); }

Expr solve_from_guess(const Expr& a, const Expr& b);
inline Mat solve_from_guess(const Mat& a, const Mat& b) { return solve(a, b); }

/// Nested checkpoints with two results, which capture their operands.
Expr in_checkpoints(const Expr& a, const Expr& v);
Mat in_checkpoints(const Mat& a, const Mat& v);

}  // namespace test
