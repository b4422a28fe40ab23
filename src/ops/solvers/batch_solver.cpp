#include <numeric>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/solvers/batch_solver.hpp>
#include <spadix/ops/solvers/failures.hpp>
#include <spadix/ops/solvers/joined_systems.hpp>

namespace spadix::detail {

BatchSolver::BatchSolver(const Context& ctx, const char* op, const Operand& a,
                         const SolveRequest& request, const PreparedSolver::Use& use,
                         const BatchSolver* before)
    : a_(a), use_(use), alone_(static_cast<std::size_t>(a.values.members)) {
  use_.peers = a.values.members;
  if (JoinedSystems::suit(a, request)) {
    a_ = in_row_order(ctx, a);
    try {
      joined_ = std::make_unique<JoinedSystems>(ctx, op, a_, request);
    } catch (const SolveFailure&) {  // NOLINT(bugprone-empty-catch): a member will say why
    }
  }
  if (!joined_) {
    for (Offset m = 0; m < use_.peers; ++m) {
      in_member(m, use_.peers, [&] {
        const bool has_before = before != nullptr && !before->joined_;
        alone(ctx, op, request, m, has_before ? before->alone_[m].get() : nullptr);
      });
    }
    a_ = {};
  } else if (use.copies_values && a_.values.data == a.values.data) {
    a_.values =
        scratch_array(ctx, "spadix::solve::copy", a.values.type, 1, a.values.cols, use_.peers);
    copy(ctx, a.values, a_.values);
    ctx.fence();
  }
}

BatchSolver::~BatchSolver() = default;

const PreparedSolver& BatchSolver::alone(const Context& ctx, const char* op,
                                         const SolveRequest& request, Offset member,
                                         const PreparedSolver* before) const {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<const PreparedSolver>& own = alone_[member];
  if (!own) {
    PreparedSolver::Use use = use_;
    use.before = before;
    own = std::make_unique<PreparedSolver>(ctx, op, Operand{a_.support, a_.values.member(member)},
                                           request, use);
  }
  return *own;
}

void BatchSolver::solve(const Context& ctx, const char* op, const SolveRequest& request,
                        bool transposed, const Array& b, const std::optional<Array>& guess,
                        const Array& x) const {
  if (x.size() == 0) return;
  // A later member's error must leave x as it was.
  const Array result = x.members == 1 ? x
                                      : scratch_array(ctx, "spadix::solve::solution", x.type,
                                                      x.rows, x.cols, x.members);
  std::vector<Offset> left(alone_.size());
  std::iota(left.begin(), left.end(), Offset{0});
  if (joined_) {
    try {
      left = joined_->solve(ctx, op, request, transposed, b, guess, result);
    } catch (const SolveFailure&) {  // NOLINT(bugprone-empty-catch): a member will say why
    }
  }
  for (const Offset m : left) {
    in_member(m, x.members, [&] {
      alone(ctx, op, request, m)
          .solve(ctx, op, request, transposed, b.member(m),
                 guess ? std::optional(guess->member(m)) : std::nullopt, result.member(m));
    });
  }
  if (x.members == 1) return;
  copy(ctx, result, x);
  ctx.fence();
}

}  // namespace spadix::detail
