// One rule serves every solver: for x = A^-1 b, db = A^-T dx and dA = -db x^T on A's support.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// Sets x = a^-1 b. With `is_adjoint`, `a` is the transpose of the matrix that the user gave.
using Inverse = std::function<void(const Context&, const Operand& a, bool is_adjoint,
                                   const Array& b, const Array& x)>;

/// `used` picks the entries of the matrix that count.
Expr solve_expr(const char* op, const Expr& a, const Expr& b, Inverse inverse,
                const std::function<Support(const Context&, const Support&)>& used = nullptr);

}  // namespace spadix::detail
