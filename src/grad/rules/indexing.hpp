#pragma once

#include <spadix/formats/structure/index_view.hpp>
#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// An op that is linear in its inputs, and reads indices, which the guard counts.
Expr indexed_expr(const char* op, const Shape& shape, const Exprs& inputs, const IndexView& indices,
                  Formula::Lower lower, unsigned takes_deferred = 0);

/// `gather`, whose errors name `op`.
Expr gather_expr(const char* op, const Expr& a, int axis, const IndexView& indices);

/// The mean of a[i][labels[i]] over the rows whose label is not the ignored one, or 0 for none.
/// For a batch, that is over all its members.
Expr mean_at_labels(const char* op, const Expr& a, const IndexView& labels);

}  // namespace spadix::detail
