#pragma once

#include <spadix/grad/ir/expr.hpp>

namespace spadix::detail {

Expr logdet_expr(const Expr& a);

}  // namespace spadix::detail
