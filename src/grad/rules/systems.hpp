// What grad/systems.hpp calls. The two are in dirichlet.cpp and block_matrix.cpp.
#pragma once

#include <spadix/formats/structure/index_view.hpp>
#include <spadix/grad/ir/expr.hpp>
#include <utility>

namespace spadix::detail {

std::pair<Expr, Expr> dirichlet_exprs(const Expr& a, const Expr& b, const IndexView& rows,
                                      const Expr& values);
Expr block_matrix_expr(const std::vector<Exprs>& blocks);

}  // namespace spadix::detail
