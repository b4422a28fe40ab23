#include <chrono>
#include <spadix/grad/passes/rounds.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pairs.hpp>
#include <spadix/grad/rules/parts.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/runtime/root_rule.hpp>
#include <spadix/grad/runtime/run.hpp>
#include <spadix/ops/implicit/newton.hpp>
#include <spadix/ops/implicit/small_unknowns.hpp>

namespace spadix::detail {
namespace {

using Role = RootStep::Role;

struct RootOp final : KernelOp, RootStep {
  explicit RootOp(const RootStep& step) : RootStep(step) {}
  const char* name() const override { return step_name(); }
  bool calls_user() const override { return true; }
  bool has_derivative(std::size_t input) const override { return is_differentiable_in(input); }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    run_step(ctx, in, out);
  }
  Term adjoint(const Term&, const Term&, std::size_t) const override { return nullptr; }
};

/// What the residual is traced on. The body is cut off at it, so it runs only by mistake.
struct RootUnknown final : ConstantOp {
  explicit RootUnknown(const char* its_op) : op(its_op) {}
  const char* name() const override { return "unknown"; }
  bool calls_user() const override { return true; }
  void run(const Context&, const Arrays&, const Array&) const override {
    fail(op,
         "the residual's argument has no values outside the iteration. Do not evaluate it, keep it "
         "for later or find a pattern from its values with to_csr: use the root that is returned, "
         "and a pattern that is fixed");
  }

  const char* op;
};

/// A step's inputs have one member, so that it crosses none.
Term members_stacked(const Term& x) {
  return x->members == 1 ? x : term::regroup(x, 1, x->members * x->rows, x->cols);
}

Term shaped_as(const Term& x, const TensorType& type) {
  const bool is_alike = x->members == type.members && x->rows == type.rows && x->cols == type.cols;
  return is_alike ? x : term::regroup(x, type.members, type.rows, type.cols);
}

Array shaped_as(const Context& ctx, const Array& a, const TensorType& type) {
  if (a.members == type.members && a.rows == type.rows && a.cols == type.cols) return a;
  return contiguous(ctx, a).regrouped(type.members, type.rows, type.cols).value();
}

Term one_member(const Term& x, Offset index) {
  if (x->members == 1) return x;
  return term::reshape(term::slice(term::transpose(term::member_rows(x)), index, 1), x->rows,
                       x->cols);
}

/// The unknown as the one real matrix that a step takes, and back.
struct UnknownLayout {
  TensorType part;
  bool is_complex;

  Term packed(const Value& x) const {
    const auto dense = [&](int k) {
      return repeated(dense_term(detail::part(x, k)), part.members);
    };
    if (!is_complex) return members_stacked(dense(0));
    const TensorType column{part.scalar, part.members * part.rows * part.cols, 1};
    const Term re = shaped_as(dense(0), column);
    return term::paired_rows(re, shaped_as(dense(1), column));
  }

  Value unpacked(const Term& x) const {
    if (!is_complex) return {shaped_as(x, part), {}};
    const Term re = shaped_as(term::unpaired_rows(x, 0), part);
    return {re, {}, nullptr, nullptr, shaped_as(term::unpaired_rows(x, 1), part)};
  }
};

Term step_term(const RootStep& step, Terms inputs, const Node* origin) {
  TensorType type = *step.problem->body.unknown;
  type.members = common_members(inputs);
  return std::make_shared<Node>(step.problem->op_of(step, origin), std::move(inputs), type);
}

/// The leaf of a root and its derivatives, which speaks for those in its body too.
Term root_set_up(const RootProblem& problem) {
  term::SetUp op;
  op.is_of_root = true;
  op.root_report = problem.options.report;
  if (problem.linear_report) op.reports.push_back(problem.linear_report);
  constexpr Codes wanted = codes(Code::set_up);
  for (const Term& x :
       Ordered<Node>(problem.body.results, [](const Node& y) { return !y.contains(wanted); })) {
    if (!x->is(Code::set_up)) continue;
    const auto own = std::static_pointer_cast<const term::SetUp>(x->op);
    op.inner.push_back(own);
    op.inner.insert(op.inner.end(), own->inner.begin(), own->inner.end());
  }
  return term::set_up(problem.body.unknown->scalar, op);
}

/// Adds a run's counts to the user's report, also if the run fails.
class RootTally {
 public:
  explicit RootTally(RootReport* report) : report_(report) {}
  RootTally(const RootTally&) = delete;
  RootTally& operator=(const RootTally&) = delete;
  ~RootTally() {
    if (report_ == nullptr) return;
    report_->iterations = std::max(report_->iterations, counts.iterations);
    report_->linear_iterations += counts.linear_iterations;
    report_->evaluations += counts.evaluations;
    report_->setups += counts.setups;
    report_->residual = std::max(report_->residual, counts.residual);
    report_->seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  RootReport counts;

 private:
  RootReport* report_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// The cotangents of the wanted ones among u and the parameters, which are the first inputs of
/// `self`: those of <left, F> or, with `right`, of <left, J right>. The others are null.
Terms pulled_back(const RootProblem& problem, const Term& self, const Term& u, const Term& left,
                  const Term& right, const std::vector<bool>& wanted) {
  const Body& body = problem.body;
  std::map<Term, Term> given{{body.unknown, u}, {body.direction, left}};
  Terms variables;
  std::vector<std::size_t> places;
  for (std::size_t k = 0; k <= body.parameters.size(); ++k) {
    const Term& hole = k == 0 ? body.unknown : body.parameters[k - 1];
    if (k > 0) given[hole] = shaped_as(self->inputs[k], *hole);
    if (!wanted[k]) continue;
    variables.push_back(hole);
    places.push_back(k);
  }
  Terms cotangents(self->inputs.size());
  if (variables.empty()) return cotangents;

  const Term seed = right ? term::hole(*body.unknown) : body.direction;
  if (right) given[seed] = right;
  const Terms request =
      term::pullback({right ? body.adjoint() : body.results[0]}, {seed}, variables);
  const Terms found = instantiated(differentiated(body.setting, request), given,
                                   [&](const Node& x) { return problem.copied_op(x, *self); });
  for (std::size_t k = 0; k < found.size(); ++k) cotangents[places[k]] = members_stacked(found[k]);
  return cotangents;
}

}  // namespace

Array RootCall::evaluate(const Plan& plan, const Array& u, const Array& direction) const {
  const Context& ctx = space.ctx;
  const Body& body = problem.body;
  GivenLeaves given{{body.unknown, shaped_as(ctx, u, *body.unknown)}};
  if (direction.cols > 0)
    given.emplace_back(body.direction, shaped_as(ctx, direction, *body.unknown));
  for (std::size_t k = 0; k < parameters.size(); ++k)
    given.emplace_back(body.parameters[k], parameters[k]);
  const Node& type = *plan.outputs[0];
  const Array result = scratch_array(ctx, "spadix::find_root::values", type.scalar, type.rows,
                                     type.cols, type.members);
  problem.around(ctx, plan, [&](const Plan& ordered) { run(ctx, ordered, {result}, given); });
  return shaped_as(ctx, result, {type.scalar, result.size(), 1});
}

RootProblem::RootProblem(Given given)
    : op(given.op),
      body(std::move(given.body)),
      options(std::move(given.options)),
      members(given.members),
      residual(body.compiled(body.results[0])) {}

std::unique_ptr<VectorSpace> RootProblem::space(const Context& ctx) const {
  const Node& u = *body.unknown;
  return std::make_unique<VectorSpace>(ctx, u.scalar, u.rows * u.cols);
}

void RootProblem::around(const Context& /*ctx*/, const Plan& plan,
                         const std::function<void(const Plan&)>& run) const {
  run(plan);
}

std::shared_ptr<const Op> RootProblem::op_of(const RootStep& step, const Node* /*origin*/) const {
  return std::make_shared<RootOp>(step);
}

std::shared_ptr<const Op> RootProblem::copied_op(const Node& x, const Node& /*origin*/) const {
  return x.op;
}

const char* RootStep::step_name() const {
  return role == Role::root ? problem->op : role == Role::solve ? "root_tangent" : "root_adjoint";
}

bool RootStep::is_differentiable_in(std::size_t input) const {
  const std::size_t last = problem->body.parameters.size();
  return role == Role::root ? input > 0 && input <= last : input <= last + 1;
}

std::vector<InnerPlan> RootStep::inner_plans() const {
  return role == Role::root ? problem->plans() : std::vector<InnerPlan>();
}

void RootStep::run_step(const Context& ctx, const Arrays& in, const Array& out) const {
  const std::unique_ptr<const VectorSpace> space = problem->space(ctx);
  if (space->dimension() == 0) return;
  const Region region(role == Role::root ? "spadix::find_root::newton"
                                         : "spadix::find_root::solve");
  RootTally tally(problem->options.report.get());
  RootCall call{problem->op, *problem, *space, {}, in.back(), tally.counts};
  const Terms& holes = problem->body.parameters;
  for (std::size_t k = 0; k < holes.size(); ++k)
    call.parameters.push_back(shaped_as(ctx, in[k + 1], *holes[k]));
  const auto column = [&](const Array& a) { return contiguous(ctx, a).reshaped(space->length, 1); };
  const std::unique_ptr<Linearization> jacobian = problem->linearization(call);

  const auto residual = [&](const Array& u) {
    ++call.counts.evaluations;
    return call.evaluate(problem->residual, u);
  };
  const NonlinearSystem system{*space, residual, *jacobian, problem->members};
  const Array u = column(in[0]);

  Array x;
  if (role == Role::root) {
    x = newton_root(call.op, system, problem->options, u, call.counts);
  } else {
    jacobian->return_to(u);
    try {
      x = derivative_solution(system, u, role == Role::transposed_solve,
                              column(in[holes.size() + 1]));
    } catch (const SolveFailure& error) {
      throw SolveFailure(join(error.what(), ". That was the solve for a derivative of the root"));
    }
  }
  copy(ctx, x.reshaped(out.rows, out.cols), out);
}

Terms RootStep::cotangents(const Term& self, const Term& g, const std::vector<bool>& wanted) const {
  const std::size_t b = problem->body.parameters.size() + 1;
  const Term& u = role == Role::root ? self : self->inputs[0];
  Terms inputs(self->inputs.begin(), self->inputs.begin() + static_cast<std::ptrdiff_t>(b));
  inputs[0] = u;
  inputs.insert(inputs.end(), {g, self->inputs.back()});
  const bool is_transposed = role == Role::transposed_solve;
  const Term db = step_term({problem, is_transposed ? Role::solve : Role::transposed_solve},
                            std::move(inputs), self.get());
  const Term minus = term::scale(db, -1);
  if (role == Role::root) return pulled_back(*problem, self, u, minus, nullptr, wanted);

  // Only b can be a batch: the directions of a Jacobian.
  Terms totals(self->inputs.size());
  for (Offset m = 0; m < self->members; ++m) {
    const Term x = one_member(self, m);
    const Term y = one_member(minus, m);
    const Terms own =
        pulled_back(*problem, self, u, is_transposed ? x : y, is_transposed ? y : x, wanted);
    for (std::size_t k = 0; k < b; ++k)
      totals[k] = totals[k] ? term::add(totals[k], own[k]) : own[k];
  }
  totals[b] = db;
  return totals;
}

Expr root_expr(const char* op, const TracedResidual& residual, const Expr& start,
               const RootOptions& options, MakeRootProblem make) {
  check_root_options(op, options);
  const Shape shape = shape_of(start);
  const bool has_parts = is_complex(start);
  // As a reader of the start, it is lowered before all that the residual makes.
  const Expr u = make_expr(
      op, shape, {start},
      [=](const Setting& setting, const Values&) {
        const TensorType type{setting.type, shape.rows, shape.cols, shape.members};
        const auto leaf = [&] { return make_batch_term<RootUnknown>({}, type, op); };
        return Value{leaf(), {}, nullptr, nullptr, has_parts ? leaf() : nullptr};
      },
      Linearity::own);

  Exprs operands = residual(u);
  if (shape_of(operands[0]) != shape) {
    fail(op, "the start is ", to_string(shape), " and the residual is ",
         to_string(shape_of(operands[0])), ", but they must have one shape");
  }
  if (is_complex(operands[0]) != has_parts) {
    fail(op, has_parts ? "the start is complex but the residual is real, so there are too few "
                         "equations: start from real numbers"
                       : "the residual is complex but the start is real: start from complex "
                         "numbers, as make_complex(start, 0) gives");
  }
  operands.insert(operands.begin(), {start, u});

  const auto lower = [=, make = std::move(make)](const Setting& setting, const Values& in) {
    const UnknownLayout layout{*in[1].term, has_parts};
    const Term first = layout.packed(in[0]);
    const Term hole = term::hole(*first);
    const Value inner = layout.unpacked(hole);
    std::map<Term, Term> unknowns{{in[1].term, inner.term}};
    if (has_parts) unknowns[in[1].imag] = inner.imag;
    Terms outputs{layout.packed(in[2])};
    for (std::size_t k = 3; k < in.size(); ++k) outputs.push_back(dense_term(in[k]));

    Terms inputs;
    const auto problem =
        make({op, Body(setting, hole, unknowns, outputs, inputs), options, shape.members});
    for (Term& x : inputs) x = members_stacked(x);
    inputs.insert(inputs.begin(), first);
    inputs.push_back(root_set_up(*problem));
    return layout.unpacked(step_term({problem, Role::root}, std::move(inputs), nullptr));
  };
  const auto formula = make_formula(op, shape, operands, lower, Linearity::own);
  formula->is_complex = has_parts;
  return expr_of(formula);
}

}  // namespace spadix::detail
