// Many small systems on one pattern as a single block-diagonal one, so that they share one set-up's
// launches and waits. Each is scaled to one size first, and judged by its own residual afterwards.
#pragma once

#include <spadix/ops/solvers/prepared.hpp>
#include <vector>

namespace spadix::detail {

/// Its members throw SolveFailure if the whole fails, which does not say of any one that it must.
class JoinedSystems {
 public:
  /// Whether a batch is worth joining, and would be solved by the same method as its members alone.
  static bool suit(const Operand& a, const SolveRequest& request);

  /// `a` is `in_row_order`. The values are copied.
  JoinedSystems(const Context& ctx, const char* op, const Operand& a, const SolveRequest& request);

  /// As BatchSolver::solve. Returns the members whose x is in doubt, and must be found again.
  std::vector<Offset> solve(const Context& ctx, const char* op, const SolveRequest& request,
                            bool transposed, const Array& b, const std::optional<Array>& guess,
                            const Array& x) const;

 private:
  ScalarType type_;  // in which the whole is solved
  Array scales_;     // by which each member was multiplied
  std::optional<PreparedSolver> whole_;
};

}  // namespace spadix::detail
