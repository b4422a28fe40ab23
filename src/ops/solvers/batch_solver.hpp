// The solves with a batch of matrices on one pattern.
#pragma once

#include <mutex>
#include <spadix/ops/solvers/prepared.hpp>
#include <vector>

namespace spadix::detail {

class JoinedSystems;

/// A PreparedSolver for each member. Small members are first tried together, and get one of their
/// own only if that gives no answer beyond doubt, so every error is the one that the member has
/// alone, with its number. The members are as those of PreparedSolver, on batches.
class BatchSolver {
 public:
  /// `use.before` is not read: `before` has one for each member.
  BatchSolver(const Context& ctx, const char* op, const Operand& a, const SolveRequest& request,
              const PreparedSolver::Use& use, const BatchSolver* before = nullptr);
  ~BatchSolver();
  BatchSolver(const BatchSolver&) = delete;
  BatchSolver& operator=(const BatchSolver&) = delete;

  /// x has the matrix's members. b and the guess may have one for all.
  void solve(const Context& ctx, const char* op, const SolveRequest& request, bool transposed,
             const Array& b, const std::optional<Array>& guess, const Array& x) const;

 private:
  const PreparedSolver& alone(const Context& ctx, const char* op, const SolveRequest& request,
                              Offset member, const PreparedSolver* before = nullptr) const;

  Operand a_;  // its values only while a member may still be set up
  PreparedSolver::Use use_;
  std::unique_ptr<const JoinedSystems> joined_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<const PreparedSolver>> alone_;
};

}  // namespace spadix::detail
