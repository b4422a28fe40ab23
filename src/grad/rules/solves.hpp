// One rule serves every solver: for x = A^-1 b, db = A^-T dx and dA = -db x^T on A's support,
// with conjugate transposes if A is complex.
#pragma once

#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/set_up.hpp>

namespace spadix::detail {

/// What one solve is given. The matrix has the members of x, and b and the guess may have one for
/// all. If the matrix is complex, the vectors are in real form, and a transposed support stands for
/// the conjugate transpose.
struct SolveCall {
  Operand a;
  /// Whether `a` is the transpose of the matrix that the user gave.
  bool is_adjoint;
  Array b;
  std::optional<Array> guess;
  SetUpSlot* slot;  // null for a method without a key

  const char* op() const { return is_adjoint ? "solve_adjoint" : "solve"; }
};

struct SolveMethod {
  /// Sets x = a^-1 b.
  std::function<void(const Context&, const SolveCall&, const Array& x)> inverse;
  /// For one that has a set-up to share.
  std::optional<SetUpKey> key = std::nullopt;
  std::shared_ptr<SolveReport> report = nullptr;
  /// Picks the entries of the matrix that count.
  std::function<Support(const Context&, const Support&)> used = nullptr;
  std::uint64_t edition = 0;  // as in term::SetUp
};

/// The method is made for each call that evaluates the expression. The guess may be null.
Expr solve_expr(const char* op, const Expr& a, const Expr& b, const Expr* guess,
                std::function<SolveMethod()> method);

}  // namespace spadix::detail
