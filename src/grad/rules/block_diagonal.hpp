#pragma once

#include <spadix/grad/ir/expr.hpp>

namespace spadix::detail {

Expr block_diagonal_expr(const Exprs& blocks);

}  // namespace spadix::detail
