#pragma once

#include <spadix/grad/ir/expr.hpp>
#include <spadix/ops/implicit/lstsq_options.hpp>

namespace spadix::detail {

Expr lstsq_expr(const Expr& a, const Expr& b, const LstsqOptions& options);

}  // namespace spadix::detail
