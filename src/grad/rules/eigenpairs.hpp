#pragma once

#include <spadix/grad/ir/expr.hpp>
#include <spadix/ops/implicit/eigen_options.hpp>
#include <utility>

namespace spadix::detail {

/// w and V. `m` may be null.
std::pair<Expr, Expr> eigenpairs_expr(const Expr& a, const Expr* m, std::int64_t k,
                                      const EigenOptions& options);

}  // namespace spadix::detail
