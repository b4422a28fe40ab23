// One rule serves every way to find a root u of F(u, p), whose Jacobian in u is J:
//
//   the root         dp = -(dF/dp)^T J^-T du
//   x = J^-1 b       db = J^-T dx, and (du, dp) is the gradient of -<db, J x>
//
// and likewise for J^-T. Both are copies of the body's own pullbacks, so no iteration is stored,
// and J is never a term. What differs is a RootProblem: how to solve with J, and in what space.
#pragma once

#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/pullback.hpp>
#include <spadix/grad/rules/set_up.hpp>
#include <spadix/grad/runtime/body.hpp>
#include <spadix/ops/implicit/nonlinear_system.hpp>
#include <spadix/ops/implicit/root_options.hpp>

namespace spadix::detail {

class RootProblem;
class RootStep;

/// One run of a step.
struct RootCall {
  /// The output of one of the problem's plans, as a new contiguous column. `direction` is read only
  /// by a plan that has the body's.
  Array evaluate(const Plan& plan, const Array& u, const Array& direction = {}) const;

  const char* op;
  const RootProblem& problem;
  const VectorSpace& space;
  Arrays parameters;
  /// The value of the `set_up` leaf. A root may leave its last Jacobian and set-up there for its
  /// derivatives, which must also do without. What it leaves may outlive the call.
  Array set_up;
  /// Of this run alone. A linearization adds its iterations and set-ups.
  RootReport& counts;
};

/// A lowered `find_root`. The body's first result is the residual, of the unknown's type.
class RootProblem {
 public:
  struct Given {
    const char* op;
    Body body;
    RootOptions options;
    Offset members;  // of a batch, which lie end to end in the unknown
  };
  explicit RootProblem(Given given);
  virtual ~RootProblem() = default;

  virtual std::unique_ptr<VectorSpace> space(const Context& ctx) const;
  /// It lives no longer than the call.
  virtual std::unique_ptr<Linearization> linearization(const RootCall& call) const = 0;
  /// For `explain` and the guard.
  virtual std::vector<InnerPlan> plans() const { return {{"residual", &residual}}; }

  /// Each run of a plan goes through this, which may give it another order.
  virtual void around(const Context& ctx, const Plan& plan,
                      const std::function<void(const Plan&)>& run) const;
  /// The op of a node. `origin` is the node whose adjoint it is part of, or null for the root.
  virtual std::shared_ptr<const Op> op_of(const RootStep& step, const Node* origin) const;
  /// The op of a node of the body's pullback, in the copy that is part of the adjoint of `origin`.
  virtual std::shared_ptr<const Op> copied_op(const Node& x, const Node& origin) const;

  const char* const op;
  const Body body;
  const RootOptions options;
  const Offset members;
  const Plan residual;
  /// A call resets it first. It may be null.
  std::shared_ptr<SolveReport> linear_report;
};

/// A second base for the ops of a problem, which say `calls_user` and forward the rest to it. The
/// inputs are the start or the root, the parameters, b for a solve, and a `set_up` leaf.
class RootStep : public term::JointAdjoint, public RunsPlans {
 public:
  enum class Role { root, solve, transposed_solve };

  RootStep(std::shared_ptr<const RootProblem> its_problem, Role its_role)
      : problem(std::move(its_problem)), role(its_role) {}

  const char* step_name() const;
  bool is_differentiable_in(std::size_t input) const;
  void run_step(const Context& ctx, const Arrays& in, const Array& out) const;

  Terms cotangents(const Term& self, const Term& g, const std::vector<bool>& wanted) const final;
  std::vector<InnerPlan> inner_plans() const final;

  std::shared_ptr<const RootProblem> problem;
  Role role;
};

/// What the user's function gives for the unknown: the residual, and then any dense values that the
/// problem needs beside it, which become the body's other results.
using TracedResidual = std::function<Exprs(const Expr& u)>;
using MakeRootProblem = std::function<std::shared_ptr<const RootProblem>(RootProblem::Given)>;

/// Calls `residual` now, once. The problem is made for each call that evaluates the expression.
Expr root_expr(const char* op, const TracedResidual& residual, const Expr& start,
               const RootOptions& options, MakeRootProblem make);

}  // namespace spadix::detail
