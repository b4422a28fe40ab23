#pragma once

#include <spadix/formats/structure/index_view.hpp>
#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// `gather`, whose errors name `op`.
Expr gather_expr(const char* op, const Expr& a, int axis, const IndexView& indices);

}  // namespace spadix::detail
