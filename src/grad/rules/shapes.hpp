// Expressions in another rank or orientation.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

Value transposed_value(const Value& x);

/// `x` with another rank: a vector is a matrix of one column, and a scalar has one element. `what`
/// names it in the error if it does not fit.
Expr with_rank(const char* op, const Expr& x, int rank, const char* what);

/// Throws unless the two have one shape, but for a batch axis that broadcasts.
void check_same_members(const char* op, const Expr& a, const Expr& b);

/// `x` with the rank of `shape`. Throws, naming `x` as `what`, unless it then has the shape of
/// `other`.
Expr fitted(const char* op, const char* what, const Expr& x, const char* other, const Shape& shape);

}  // namespace spadix::detail
