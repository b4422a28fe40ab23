#pragma once

#include <spadix/formats/structure/index_view.hpp>
#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// `gather`, whose errors name `op`.
Expr gather_expr(const char* op, const Expr& a, int axis, const IndexView& indices);

/// The mean of a[i][labels[i]] over the rows whose label is not the ignored one, or 0 for none.
Expr mean_at_labels(const char* op, const Expr& a, const IndexView& labels);

}  // namespace spadix::detail
