// The same elements in another shape, or with the axes of a batch in another order.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail::term {

/// Members and rows change places.
Term exchange(const Term& x);
/// All the elements, in their order, in another shape.
Term regroup(const Term& x, Offset members, Offset rows, Offset cols);

/// Whether `x` is a `reshape` or a `regroup`. Such a step copies only if strides cannot do.
bool is_reshape(const Term& x);
/// `x` before all the ops that left its elements in their order.
const Term& unshaped(const Term& x);

}  // namespace spadix::detail::term

namespace spadix::detail {

/// `regroup` for an expression. A sparse one becomes dense.
Expr reshaped(const Expr& x, const Shape& shape);

/// For a result of the shape that `batched` gave: a batch of vectors as the rows of a matrix, and a
/// batch of scalars as a vector.
Expr folded(const Expr& x, int member_rank);

}  // namespace spadix::detail
