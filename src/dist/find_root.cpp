// Roots on several ranks: Newton's method and the rule of one process, on Krylov solves with
// sweeps.
#include <cmath>
#include <spadix/dist/find_root.hpp>
#include <spadix/dist/halo_op.hpp>
#include <spadix/dist/replication.hpp>
#include <spadix/dist/solve.hpp>
#include <spadix/dist/spread.hpp>
#include <spadix/dist/sweep.hpp>
#include <spadix/ops/solvers/report.hpp>
#include <spadix/ops/solvers/supplied.hpp>

namespace spadix::detail {
namespace {

constexpr const char* spread_root_op = "dist::find_root";

/// A rank's unknown has, for each member and each of its rows of the matrix, `width` reals.
struct RootLayout {
  HaloPtr halo;
  Offset members;
  Offset width;
  bool is_fixed;  // the matrix

  Offset per_row() const { return members * width; }
};

/// The body's second result is the values of the preconditioning matrix.
class SpreadRootProblem final : public RootProblem {
 public:
  SpreadRootProblem(Given given, RootLayout its_layout, SolveOptions its_linear)
      : RootProblem(std::move(given)),
        layout(std::move(its_layout)),
        linear(std::move(its_linear)),
        values(body.compiled(body.results[1])),
        forward(Sweep::of(body, body.tangent())),
        backward(Sweep::of(body, body.adjoint())) {
    linear_report = linear.report;
  }

  std::unique_ptr<VectorSpace> space(const Context& ctx) const override {
    return std::make_unique<SpreadVectors>(ctx, body.unknown->scalar, *layout.halo,
                                           layout.per_row());
  }
  std::unique_ptr<Linearization> linearization(const RootCall& call) const override;
  std::vector<InnerPlan> plans() const override {
    return {{"residual", &residual},
            {"preconditioning matrix", &values},
            {"point", &forward.at_point},
            {"product", &forward.product},
            {"point, for the transpose", &backward.at_point},
            {"product with the transpose", &backward.product}};
  }

  void around(const Context& ctx, const Plan& plan,
              const std::function<void(const Plan&)>& run) const override {
    Group& group = *layout.halo->group;
    group.call_within([&] {
      auto agreed = agreed_.find(&plan);
      if (agreed == agreed_.end()) {
        Plan ordered = plan;
        ordered.steps = group.start(body.setting, plan.steps);
        agreed = agreed_.emplace(&plan, std::move(ordered)).first;
      } else {
        group.restart(ctx, agreed->second.steps);
      }
      run(agreed->second);
    });
  }

  std::shared_ptr<const Op> op_of(const RootStep& step, const Node* origin) const override;

  // Two copies of one op could merge on some ranks only, or change places unnoticed.
  std::shared_ptr<const Op> copied_op(const Node& x, const Node& origin) const override {
    const auto* crossing = dynamic_cast<const Crossing*>(x.op.get());
    if (crossing == nullptr) return x.op;
    const Lineage& own = crossing->lineage;
    return crossing->with_lineage({own.origin, mixed(own.path, adjoint_lineage(origin).path)});
  }

  const RootLayout layout;
  const SolveOptions linear;
  const Plan values;
  const Sweep forward;
  const Sweep backward;

 private:
  static Lineage adjoint_lineage(const Node& step) {
    return static_cast<const Collective&>(*step.op).lineage.of_adjoint(step, 0);
  }

  /// Each plan that has run, in the order that the ranks settled on.
  mutable std::map<const Plan*, Plan> agreed_;
};

struct SpreadRootOp final : Collective, RootStep {
  SpreadRootOp(const Lineage& its_lineage, const RootStep& step)
      : Collective(its_lineage), RootStep(step) {}
  const SpreadRootProblem& spread() const {
    return static_cast<const SpreadRootProblem&>(*problem);
  }

  const char* name() const override { return step_name(); }
  bool calls_user() const override { return true; }
  bool has_derivative(std::size_t input) const override { return is_differentiable_in(input); }
  Term adjoint(const Term&, const Term&, std::size_t) const override { return nullptr; }
  std::shared_ptr<const Op> with_lineage(const Lineage& other) const override {
    return copy_with(*this, other);
  }

  Signature signature(const Node&) const override {
    const RootLayout& layout = spread().layout;
    std::uint64_t hash = mixed(hash_of(spread().linear), bits_of(problem->options.tolerance));
    hash = mixed(mixed(hash, problem->options.max_iterations), layout.members);
    return {layout.halo->number, 0, layout.width, mixed(hash, layout.is_fixed ? 1 : 0)};
  }

  // A parameter is of the kind that the residual takes it for.
  std::vector<Holding> holdings(const std::vector<bool>& wanted) const override {
    const Body& body = problem->body;
    Terms variables;
    for (std::size_t k = 0; k < body.parameters.size(); ++k) {
      if (wanted[k + 1]) variables.push_back(body.parameters[k]);
    }
    const std::vector<Holding> found =
        holdings_in_residual(body.results[0], body.unknown, variables);
    std::vector<Holding> all = Collective::holdings(wanted);
    for (std::size_t k = 0, next = 0; k < body.parameters.size(); ++k) {
      if (wanted[k + 1]) all[k + 1] = found[next++];
    }
    return all;
  }

  void communicate(Group& group, const Context& ctx, const Arrays& in,
                   const Array& out) const override {
    agreed_set_up(group, in.back());
    run_step(ctx, in, out);
  }
};

/// That of the matrix, on each member's columns.
class ColumnwisePreconditioning final : public Preconditioning {
 public:
  ColumnwisePreconditioning(const Preconditioning& inner, const RootLayout& layout)
      : inner_(inner), layout_(layout) {
    pivot_ratio = inner.pivot_ratio;
    remark = inner.remark;
  }

  void apply(const Context& ctx, bool transposed, const Array& r, const Array& z) const override {
    constexpr Offset most_columns = 8;
    if (layout_.per_row() == 1) return inner_.apply(ctx, transposed, r, z);
    const Offset rows = layout_.halo->own_rows;
    const Offset width = layout_.width;
    const auto part = [&](const Array& v, Offset member, Offset first) {
      const Array own = v.reshaped(1, v.rows).columns(member * rows * width, rows * width);
      return own.reshaped(rows, width).columns(first, std::min(most_columns, width - first));
    };
    for (Offset member = 0; member < layout_.members; ++member) {
      for (Offset first = 0; first < width; first += most_columns) {
        const Array from = contiguous(ctx, part(r, member, first));
        const Array to = scratch_array(ctx, "spadix::solve::vector", r.type, rows, from.cols);
        inner_.apply(ctx, transposed, from, to);
        copy(ctx, to, part(z, member, first));
      }
    }
  }

 private:
  const Preconditioning& inner_;
  const RootLayout& layout_;
};

class SpreadLinearization final : public Linearization {
 public:
  SpreadLinearization(const SpreadRootProblem& problem, const RootCall& call)
      : problem_(problem), call_(call), set_up_(set_up_in(call.set_up)) {}

  void move_to(const Array& u) override {
    return_to(u);
    if (!problem_.layout.is_fixed) set_up_.preconditioners = {};
  }
  void return_to(const Array& root) override {
    u_ = root;
    systems_ = {};
  }

  const LinearOperator& matrix(bool transposed) override { return system(transposed).a; }
  Array row_sizes() override { return system(false).row_sizes; }
  Array times_at(const Array& u, const Array& v) override {
    Array y = call_.space.vector();
    SweepOperator(call_, problem_.forward, u, first()).apply(v, y);
    return y;
  }

  double tolerance() const override { return tolerance_in(problem_.linear, call_.space.type); }
  void solve(bool transposed, const Array& b, double tolerance, const Array& x) override {
    SolveOptions options = problem_.linear;
    if (tolerance > 0) options.tolerance = tolerance;
    const Reporter reporter(options.report.get());
    reporter.set_method(method_name(options));
    const ColumnwisePreconditioning near(preconditioner(transposed, reporter), problem_.layout);
    KrylovSolver solver(call_.op, system(transposed), near, transposed, options);
    solver.is_rough = tolerance > 0;
    const Convergence reached = solver.solve(b, std::nullopt, x);
    reporter.add_solve(reached);
    call_.counts.linear_iterations += reached.iterations;
  }

 private:
  struct System {
    System(const RootCall& call, const Sweep& sweep, const Array& u, Offset first)
        : jacobian(call, sweep, u, first), whole(call.space, jacobian) {}

    SweepOperator jacobian;
    LinearSystem whole;
  };

  Offset first() const { return problem_.layout.halo->first_row * problem_.layout.per_row(); }

  const LinearSystem& system(bool transposed) {
    std::unique_ptr<const System>& own = systems_[transposed ? 1 : 0];
    if (!own) {
      own = std::make_unique<System>(call_, transposed ? problem_.backward : problem_.forward, u_,
                                     first());
    }
    return own->whole;
  }

  const Preconditioning& preconditioner(bool transposed, const Reporter& reporter) {
    const auto& own = set_up_.preconditioners[transposed ? 1 : 0];
    if (own) return *own;
    const VectorSpace& space = call_.space;
    const Array values = call_.evaluate(problem_.values, u_).transposed();
    // In the Jacobian's scale, the iteration stays within the range of a float.
    const double peak = space.largest(values);
    const double wanted = space.largest(system(transposed).row_sizes);
    if (std::isnormal(peak) && std::isnormal(wanted)) {
      scale(space.ctx, std::ldexp(1.0, -std::ilogb(peak)), values);
      scale(space.ctx, std::ldexp(1.0, std::ilogb(wanted) - 1), values);
    }
    try {
      if (halo_precondition(space.ctx, call_.op, *problem_.layout.halo, problem_.linear, values,
                            transposed, set_up_)) {
        reporter.add_set_up();
        ++call_.counts.setups;
      }
    } catch (const SolveFailure& error) {
      throw SolveFailure(join(error.what(), ". That is of the preconditioning matrix"));
    }
    return *own;
  }

  const SpreadRootProblem& problem_;
  const RootCall& call_;
  SpreadSetUp& set_up_;
  Array u_;
  std::array<std::unique_ptr<const System>, 2> systems_;  // of the Jacobian and of its transpose
};

std::unique_ptr<Linearization> SpreadRootProblem::linearization(const RootCall& call) const {
  return std::make_unique<SpreadLinearization>(*this, call);
}

std::shared_ptr<const Op> SpreadRootProblem::op_of(const RootStep& step, const Node* origin) const {
  return std::make_shared<SpreadRootOp>(origin != nullptr ? adjoint_lineage(*origin) : Lineage{},
                                        step);
}

/// The values of the preconditioning matrix, once it is known to suit the start and the method.
Expr near_values(const dist::MatrixExpr& near, const Expr& start, const SolveOptions& linear) {
  const char* op = spread_root_op;
  const HaloPtr& halo = Halo::of(near);
  const Expr& local = Halo::local_of(near);
  if (is_complex(local) || local.rank() == 3) {
    fail(op, "the preconditioning matrix is ", is_complex(local) ? "complex" : "a batch",
         ", but must be one real matrix: that serves all members, and both parts of a complex "
         "unknown");
  }
  const Shape shape = DenseOperand(op, "the start", start, of_y).shape;
  const auto lower = [=](const Setting& setting, const Values& in) {
    check_group(setting, op, *halo);
    check_spread_solve(setting.ctx, op, setting.type, *halo, linear);
    if ((shape.rank == 1 ? shape.cols : shape.rows) != halo->own_rows) {
      fail(op, "the start is ", to_string(shape), ", but the rank owns ", halo->own_rows,
           " rows of the preconditioning matrix");
    }
    return Value{term::stop_gradient(values_of(op, *halo, in[0])), {}};
  };
  return make_expr(op, {1, 1, halo->pattern.nnz()}, {local}, lower, Linearity::own);
}

}  // namespace

Expr spread_root(const ResidualFunction& residual, const Expr& start, const AnyNearMatrix& near,
                 const RootOptions& options, const SolveOptions& linear) {
  const Shape shape = shape_of(start);
  const auto layout = std::make_shared<RootLayout>(
      RootLayout{nullptr, shape.members,
                 (shape.rank == 1 ? 1 : shape.cols) * (is_complex(start) ? 2 : 1), near.is_fixed});
  const auto traced = [&](const Expr& u) {
    const Expr f = residual(u);
    const dist::MatrixExpr matrix = near.value(u);
    layout->halo = Halo::of(matrix);
    return Exprs{f, near_values(matrix, start, linear)};
  };
  return root_expr(spread_root_op, traced, start, options, [=](RootProblem::Given given) {
    holdings_in_residual(given.body.results[0], given.body.unknown, {});
    return std::make_shared<const SpreadRootProblem>(std::move(given), *layout, linear);
  });
}

}  // namespace spadix::detail
