// Roots with the Jacobian as a sparse matrix.
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/grad/find_root.hpp>
#include <spadix/grad/runtime/jacobian_terms.hpp>
#include <spadix/grad/runtime/root_rule.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/solvers/krylov.hpp>
#include <spadix/ops/solvers/report.hpp>
#include <spadix/ops/solvers/supplied.hpp>

namespace spadix::detail {
namespace {

constexpr const char* root_op = "find_root";

class SparseRootProblem final : public RootProblem {
 public:
  SparseRootProblem(Given given, std::shared_ptr<const AnyLinear> its_linear)
      : RootProblem(std::move(given)), linear(std::move(its_linear)) {
    if (const auto* request = std::get_if<SolveRequest>(&linear->value))
      linear_report = request->options.report;
    if (body.unknown->size() == 0) return;
    const Value jacobian = jacobian_value(body.setting, op, body.results[0], body.unknown);
    pattern = jacobian.support;
    values.emplace(body.compiled(jacobian.term));
  }

  std::unique_ptr<Linearization> linearization(const RootCall& call) const override;
  std::vector<InnerPlan> plans() const override {
    std::vector<InnerPlan> all = RootProblem::plans();
    if (values) all.push_back({"Jacobian", &*values});
    return all;
  }

  std::shared_ptr<const AnyLinear> linear;
  Support pattern;
  std::optional<Plan> values;
};

/// What a root leaves in its slot.
struct LastJacobian {
  Operand matrix;
  /// The last that was set up, which may be for a matrix before this.
  std::unique_ptr<const PreparedSolver> solver;
  bool is_set_up = false;
};

class SparseLinearization final : public Linearization {
 public:
  SparseLinearization(const SparseRootProblem& problem, const RootCall& call)
      : problem_(problem), call_(call), ctx_(call.space.ctx) {}

  void move_to(const Array& u) override {
    std::shared_ptr<void>& slot = slot_in(call_.set_up).set_up;
    if (!slot) slot = std::make_shared<LastJacobian>();
    last().matrix = matrix_at(u);
    last().is_set_up = false;
    row_sizes_.reset();
    product_.reset();
  }
  void return_to(const Array& root) override {
    if (!slot_in(call_.set_up).set_up) move_to(root);
  }

  const LinearOperator& matrix(bool transposed) override {
    return product_.emplace(ctx_, transposed ? last().matrix.transposed() : last().matrix);
  }
  Array row_sizes() override {
    if (!row_sizes_) {
      const Array ones = call_.space.vector();
      fill(ctx_, ones, 1);
      matrix(false).apply_magnitudes(ones, row_sizes_.emplace(call_.space.vector()));
    }
    return *row_sizes_;
  }
  Array times_at(const Array& u, const Array& v) override {
    Array y = call_.space.vector();
    SparseOperator(ctx_, matrix_at(u)).apply(v, y);
    return y;
  }

  double tolerance() const override {
    const auto* request = std::get_if<SolveRequest>(&problem_.linear->value);
    return tolerance_in(request != nullptr ? request->options : SolveOptions{}, call_.space.type);
  }
  void solve(bool transposed, const Array& b, double tolerance, const Array& x) override {
    const Operand& a = last().matrix;
    if (const auto* own = std::get_if<RootSolver>(&problem_.linear->value)) {
      return hand_over(ctx_, call_.op, own->callback, own->tolerance,
                       transposed ? a.transposed() : a, b, x);
    }
    SolveRequest request = std::get<SolveRequest>(problem_.linear->value);
    request.is_rough = tolerance > 0;
    if (request.is_rough) request.options.tolerance = tolerance;
    const auto own = request.options.report = std::make_shared<SolveReport>();
    const Reporter reporter(problem_.linear_report.get());
    if (!last().is_set_up) {
      PreparedSolver::Use use;
      use.before = last().solver.get();
      use.borrows = true;
      last().solver = std::make_unique<PreparedSolver>(ctx_, call_.op, a, request, use);
      last().is_set_up = true;
    }
    last().solver->solve(ctx_, call_.op, request, transposed, b, std::nullopt, x);
    call_.counts.linear_iterations += own->iterations;
    call_.counts.setups += own->setups;
    reporter.set_method(own->method);
    reporter.add_set_up(own->setups);
    reporter.add_solve({own->iterations, own->residual});
  }

 private:
  LastJacobian& last() const {
    return *static_cast<LastJacobian*>(slot_in(call_.set_up).set_up.get());
  }

  Operand matrix_at(const Array& u) const {
    const Array values = call_.evaluate(*problem_.values, u);
    return in_row_order(ctx_, {problem_.pattern, values.reshaped(1, values.rows)});
  }

  const SparseRootProblem& problem_;
  const RootCall& call_;
  const Context& ctx_;
  std::optional<Array> row_sizes_;
  std::optional<SparseOperator> product_;
};

std::unique_ptr<Linearization> SparseRootProblem::linearization(const RootCall& call) const {
  return std::make_unique<SparseLinearization>(*this, call);
}

void check_root_solver(const Setting& setting, const RootSolver& solver) {
  if (solver.type != setting.type) {
    fail(root_op, "the Jacobian holds ", name_of(setting.type), " but the solver takes ",
         name_of(solver.type),
         is_complex(solver.type) ? ": complex unknowns make a real system of twice the order" : "");
  }
  if (!setting.ctx.can_access(solver.access))
    fail(root_op, "the execution space cannot reach the solver's memory space");
}

}  // namespace

Expr find_root_expr(const ResidualFunction& residual, const Expr& start, const RootOptions& options,
                    const AnyLinear& linear) {
  if (const auto* request = std::get_if<SolveRequest>(&linear.value)) {
    check_request(root_op, *request);
  } else if (const double tolerance = std::get<RootSolver>(linear.value).tolerance;
             !(tolerance >= 0)) {
    fail(root_op, "the solver's tolerance is ", tolerance, ", below 0");
  }
  // All calls use the one object, which may have state.
  const auto make = [shared = std::make_shared<const AnyLinear>(linear)](RootProblem::Given given) {
    if (contain(given.body.results, codes(Code::collective))) {
      fail(root_op, "the residual communicates between ranks, so no rank has its Jacobian: use ",
           "dist::find_root");
    }
    if (const auto* solver = std::get_if<RootSolver>(&shared->value))
      check_root_solver(given.body.setting, *solver);
    return std::make_shared<const SparseRootProblem>(std::move(given), shared);
  };
  return root_expr(
      root_op, [&](const Expr& u) { return Exprs(1, residual(u)); }, start, options, make);
}

}  // namespace spadix::detail
