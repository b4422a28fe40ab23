#include <cmath>
#include <mutex>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/solvers/automatic.hpp>
#include <spadix/ops/solvers/failures.hpp>
#include <spadix/ops/solvers/prepared.hpp>
#include <spadix/ops/solvers/real_form.hpp>
#include <spadix/ops/solvers/refinement.hpp>
#include <spadix/ops/solvers/report.hpp>
#include <spadix/ops/solvers/singular.hpp>

namespace spadix::detail {
namespace {

using RequestKind = SolveRequest::Kind;

Array scaled_copy(const Context& ctx, const Array& source, ScalarType type, double factor) {
  Array result = scratch_array(ctx, "spadix::solve::copy", type, source.rows, source.cols);
  copy(ctx, source, result);
  if (factor != 1) scale(ctx, factor, result);
  return result;
}

/// Only a method that the caller names works in float.
Operand working_matrix(const Context& ctx, const Operand& given, RequestKind kind, bool copies) {
  Operand a = in_row_order(ctx, given);
  const ScalarType wide =
      is_complex(a.values.type) ? ScalarType::complex_double : ScalarType::float64;
  const ScalarType type = kind == RequestKind::named ? a.values.type : wide;
  if (type != a.values.type || (copies && a.values.data == given.values.data))
    a.values = scaled_copy(ctx, a.values, type, 1);
  return a;
}

}  // namespace

class PreparedSolver::State {
 public:
  State(const Context& ctx, const char* op, const Operand& a, const SolveRequest& request,
        const Use& use, const Reporter& reporter)
      : home_(ctx),
        kind_(request.kind),
        precision_(real_type(a.values.type)),
        parts_(is_complex(a.values.type) ? 2 : 1),
        peers_(use.peers),
        columns_(use.columns) {
    adopt(working_matrix(ctx, a, kind_, use.copies_values));
    if (a.rows() == 0) return;
    if (kind_ == RequestKind::named) {
      require_hermitian(op, request.options.method);
      complex_.reset();
    } else {
      survey(op);
    }
    const Stage before = use.before != nullptr ? use.before->state_->current_stage() : Stage();
    if (use.borrows && use.before != nullptr && can_borrow(*use.before->state_, before)) {
      stage_ = before;
      stage_.strategy.reset();
      stage_.is_borrowed = true;
    } else {
      stage_ = first_stage(op, request, reporter, before);
    }
  }

  double solve(const Context& ctx, const char* op, const SolveRequest& request, bool transposed,
               const Array& b, const std::optional<Array>& guess, const Array& x) {
    const std::lock_guard lock(mutex_);
    const Reporter reporter(request.options.report.get());
    reporter.set_method(stage_.history());
    const Visit visit(*this, ctx);
    const Problem problem{op, request, system_for(ctx, transposed), transposed, b, guess};
    Convergence reached;
    const auto attempt = [&] {
      if (kind_ != RequestKind::named) return solve_in_double(ctx, problem, x, reporter);
      reporter.add_solve(reached = run(stage_, problem, x));
    };
    try {
      attempt();
    } catch (const SolveFailure&) {
      if (!stage_.is_borrowed) throw;
      stage_ = first_stage(op, request, reporter, stage_);
      attempt();
    }
    ctx.fence();
    return reached.condition;
  }

  Residuals residuals(const Context& ctx, bool transposed, const Array& b, const Array& x) {
    const std::lock_guard lock(mutex_);
    const Visit visit(*this, ctx);
    const LinearSystem& system = system_for(ctx, transposed);
    Residuals found{zeros_like(ctx, b), zeros_like(ctx, b), system.row_sizes};
    system.a.apply(x, found.r);
    axpby(ctx, 1, b, -sign_, found.r);
    system.a.apply_magnitudes(magnitudes(ctx, x), found.terms);
    return found;
  }

 private:
  /// A matrix that is `in_row_order`, as the methods see it.
  struct OwnedSystem {
    OwnedSystem(const Context& ctx, Operand matrix, int parts)
        : a(std::move(matrix)),
          space(ctx, a.values.type, a.rows()),
          product(ctx, a),
          system(space, product) {
      space.parts = parts;
    }
    OwnedSystem(const OwnedSystem&) = delete;
    OwnedSystem& operator=(const OwnedSystem&) = delete;

    void use(const Context& ctx) {
      space.ctx = ctx;
      product = SparseOperator(ctx, a);
    }

    Operand a;
    VectorSpace space;
    SparseOperator product;
    LinearSystem system;
  };

  /// A method that is set up, and what is left to try after it.
  struct Stage {
    std::optional<Strategy> strategy;
    SolveOptions options;
    std::shared_ptr<const Preconditioning> preconditioner;
    std::optional<RefinedFactor> factor;
    std::string method;
    std::string abandoned;  // the methods before it

    Array row_sizes;  // of the matrix that it was made for
    /// The most iterations that a digit of a solve with that matrix took.
    double pace = 0;
    bool is_borrowed = false;

    std::string history() const {
      return abandoned.empty() ? method : join(method, " after ", abandoned);
    }
  };

  struct Problem {
    const char* op;
    const SolveRequest& request;
    const LinearSystem& system;
    bool transposed;
    Array b;
    std::optional<Array> guess;
  };

  /// Lends the systems to a call's instance and pool.
  class Visit {
   public:
    Visit(State& state, const Context& ctx) : state_(state) { use(ctx); }
    ~Visit() { use(state_.home_); }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

   private:
    void use(const Context& ctx) const {
      state_.forward_->use(ctx);
      if (state_.backward_) state_.backward_->use(ctx);
    }
    State& state_;
  };

  ScalarType type() const { return forward_->space.type; }

  void adopt(Operand a) {
    if constexpr (has_complex) {
      if (parts_ > 1) a = real_form(home_, complex_.emplace(std::move(a)));
    }
    forward_.emplace(home_, std::move(a), parts_);
  }

  /// Finds the profile, and gives the matrix a positive diagonal if it has a negative one.
  void survey(const char* op) {
    if (!forward_->system.is_finite) fail_solve(op, "the matrix holds NaN or infinity");
    MatrixProfile& profile = profile_.emplace(whole_profile());
    if (profile.negative != forward_->a.rows()) return;
    sign_ = -1;
    std::swap(profile.positive, profile.negative);
    const Operand& given = complex_ ? *complex_ : forward_->a;
    adopt({given.support, scaled_copy(home_, given.values, given.values.type, -1)});
  }

  MatrixProfile whole_profile() const {
    if constexpr (has_complex) {
      if (complex_) return complex_profile(home_, *complex_, forward_->a);
    }
    return profile_of(home_, forward_->a);
  }

  /// A complex matrix that equals its transpose is easily taken for one that suits these methods.
  void require_hermitian(const char* op, Krylov method) {
    const bool needs_it = method == Krylov::cg || method == Krylov::minres;
    if (!complex_ || !needs_it || !forward_->system.is_finite) return;
    const double slack = std::sqrt(epsilon_of(precision_));
    if (profile_.emplace(profile_of(home_, forward_->a)).asymmetry <= slack) return;
    fail_solve(
        op, method == Krylov::cg ? "CG" : "MINRES", " needs a Hermitian matrix, but this one ",
        whole_profile().complex_asymmetry <= slack
            ? "is complex symmetric: it equals its transpose, and not its conjugate transpose"
            : "differs from its conjugate transpose",
        ". Use Krylov::gmres or Krylov::bicgstab, or leave the choice to solve(A, b)");
  }

  Stage current_stage() {
    const std::lock_guard lock(mutex_);
    return stage_;
  }

  /// Other set-ups cost too little to be worth it. Each step of refinement costs a good part of a
  /// factorization, so old factors pay only if one or two will do.
  bool can_borrow(const State& other, const Stage& stage) const {
    constexpr double most_change_for_factors = 1e-7;
    constexpr double most_change_for_multigrid = 0.25;
    const bool is_multigrid = stage.options.preconditioner == Preconditioner::amg;
    if (other.sign_ != sign_ || !(stage.factor || is_multigrid)) return false;
    const bool needs_symmetry = kind_ != RequestKind::named && stage.options.method == Krylov::cg;
    if (needs_symmetry && !counts_as_symmetric(*profile_, precision_)) return false;
    const VectorSpace& space = forward_->space;
    const Array change = space.quotient(forward_->system.row_sizes, stage.row_sizes);
    axpby(space.ctx, -1, constant_array(space.ctx, space.type, space.length, 1, 1), 1, change);
    return space.largest(change) <=
           (stage.factor ? most_change_for_factors : most_change_for_multigrid);
  }

  Stage first_stage(const char* op, const SolveRequest& request, const Reporter& reporter,
                    const Stage& before) const {
    Stage stage;
    if (kind_ == RequestKind::named) {
      set_up(op, {Attempt::Kind::iterative, request.options}, stage, reporter, &before);
    } else if (kind_ == RequestKind::direct) {
      set_up(op, {Attempt::Kind::direct}, stage, reporter);
    } else {
      stage.strategy.emplace(forward_->a, *profile_, precision_, columns_, complex_);
      advance(op, stage, "", reporter, &before);
    }
    return stage;
  }

  const LinearSystem& system_for(const Context& ctx, bool transposed) {
    if (!transposed) return forward_->system;
    if (!profile_) profile_ = profile_of(ctx, forward_->a);
    if (profile_->asymmetry == 0) return forward_->system;
    if (!backward_) backward_.emplace(ctx, in_row_order(ctx, forward_->a.transposed()), parts_);
    return backward_->system;
  }

  void set_up(const char* op, const Attempt& attempt, Stage& stage, const Reporter& reporter,
              const Stage* before = nullptr) const {
    const auto& [a, space, product, system] = *forward_;
    stage.options = attempt.options;
    stage.preconditioner = nullptr;
    stage.factor.reset();
    stage.row_sizes = system.row_sizes;
    stage.pace = 0;
    reporter.add_set_up();
    if (attempt.kind != Attempt::Kind::iterative) {
      const bool is_shifted = attempt.kind == Attempt::Kind::shifted;
      stage.method = is_shifted ? "shifted direct" : "direct";
      const Factored factored = to_factor(a, *profile_, is_shifted ? std::nullopt : complex_);
      stage.factor.emplace(op, system, factored.a, factored.is_symmetric, precision_, is_shifted,
                           peers_);
      stage.method = stage.factor->method();
      if (stage.strategy) stage.strategy->note_factors();
    } else {
      stage.method = method_name(attempt.options);
      // A multigrid for CG takes the matrix to be symmetric, and so would one made from it.
      const bool is_alike = before != nullptr && before->options.method == attempt.options.method;
      stage.preconditioner = make_preconditioner(op, system, a, attempt.options,
                                                 is_alike ? before->preconditioner.get() : nullptr);
    }
    reporter.set_method(stage.history());
  }

  /// Sets up the next method that can be. `failure` is the message of the one before.
  void advance(const char* op, Stage& stage, std::string failure, const Reporter& reporter,
               const Stage* before = nullptr) const {
    while (const auto attempt = stage.strategy->next(forward_->space.ctx)) {
      if (!stage.method.empty())
        stage.abandoned += (stage.abandoned.empty() ? "" : ", ") + stage.method;
      try {
        return set_up(op, *attempt, stage, reporter, before);
      } catch (const SolveFailure& error) {
        failure = error.what();
      }
    }
    throw SolveFailure(join(failure, "; tried ", stage.history(),
                            stage.factor ? singular_remedy
                            : has_direct_solver()
                                ? ". Name a method that suits the matrix, or pass your own Solver"
                                : ". This build has no direct solver: build spadix with MUMPS, or "
                                  "pass your own Solver"));
  }

  Convergence run(Stage& stage, const Problem& problem, const Array& x) const {
    const auto& [op, request, system, transposed, b, guess] = problem;
    if (stage.factor) return {0, stage.factor->solve(op, system, transposed, b, x)};
    const bool is_named = kind_ == RequestKind::named;
    SolveOptions options = is_named ? request.options : stage.options;
    options.tolerance = request.options.tolerance;
    if (!is_named && options.tolerance == 0)
      options.tolerance = precision_ == ScalarType::float32 ? 1e-7 : 1e-10;
    const double digits = -std::log10(tolerance_in(options, type()));
    if (stage.is_borrowed) {
      const auto enough = static_cast<Offset>(10 + 2 * stage.pace * digits);
      options.max_iterations = std::min(options.max_iterations, enough);
    }
    KrylovSolver solver(op, system, *stage.preconditioner, transposed, options);
    if (stage.strategy)
      solver.gives_up = stage.strategy->patience(system.space.ctx, options.tolerance);
    solver.is_rough = request.is_rough;
    const Convergence reached = solver.solve(b, guess, x);
    if (!stage.is_borrowed)
      stage.pace =
          std::max(stage.pace, static_cast<double>(reached.iterations) / std::max(digits, 1.0));
    return reached;
  }

  Convergence run_or_fall_back(const Problem& problem, const Array& x, const Reporter& reporter) {
    std::optional<Stage> trial;  // it takes over only if it succeeds
    for (;;) {
      try {
        const Convergence reached = run(trial ? *trial : stage_, problem, x);
        if (trial) stage_ = std::move(*trial);
        return reached;
      } catch (const SolveFailure& error) {
        if (!stage_.strategy) throw SolveFailure(join(error.what(), singular_remedy));
        if (!trial) trial = stage_;
        advance(problem.op, *trial, error.what(), reporter);
      }
    }
  }

  void solve_in_double(const Context& ctx, Problem problem, const Array& x,
                       const Reporter& reporter) {
    require_finite_sides(problem.op, problem.system.space, problem.b);
    if (sign_ != 1 || x.type != type()) problem.b = scaled_copy(ctx, problem.b, type(), sign_);
    require_balance(problem.op, problem.system, *profile_, problem.transposed, precision_,
                    problem.b);
    if (x.type == type()) return reporter.add_solve(run_or_fall_back(problem, x, reporter));

    if (problem.guess) problem.guess = in_double(ctx, *problem.guess);
    const Array wide = zeros_like(ctx, problem.b);
    reporter.add_solve(run_or_fall_back(problem, wide, reporter));
    if (largest_magnitude(ctx, wide) > std::numeric_limits<float>::max())
      fail_solve(problem.op, "the solution overflows float: scale the system, or solve in double");
    require_stable_in_float(
        problem.op, problem.system, problem.b, wide, [&](const Array& r, const Array& d) {
          run(stage_, {problem.op, problem.request, problem.system, problem.transposed, r, {}}, d);
        });
    copy(ctx, wide, x);
  }

  std::mutex mutex_;
  Context home_;
  RequestKind kind_;
  ScalarType precision_;
  int parts_;
  Offset peers_;
  Offset columns_;
  std::optional<Operand> complex_;  // if the working matrix is its real form, and may be factored
  double sign_ = 1;  // of the working matrix, whose diagonal is positive if it can be
  std::optional<OwnedSystem> forward_;
  std::optional<OwnedSystem> backward_;  // of the transpose, once it is needed and if it differs
  std::optional<MatrixProfile> profile_;
  Stage stage_;
};

void check_request(const char* op, const SolveRequest& request) {
  const double tolerance = request.options.tolerance;
  if (request.kind == RequestKind::named) return check_solve_options(op, request.options);
  if (!(tolerance >= 0 && tolerance < 1))
    fail(op, "tolerance is ", tolerance, ", but must be at least 0 and below 1");
  if (request.kind == RequestKind::direct && !has_direct_solver())
    fail(op, "Direct needs MUMPS, and this build of spadix has none: install it and build again");
}

PreparedSolver::PreparedSolver(const Context& ctx, const char* op, const Operand& a,
                               const SolveRequest& request, const Use& use) {
  const Region region("spadix::solve::set_up");
  const Reporter reporter(request.options.report.get());
  state_ = std::make_unique<State>(ctx, op, a, request, use, reporter);
  ctx.fence();
}

PreparedSolver::~PreparedSolver() = default;

double PreparedSolver::solve(const Context& ctx, const char* op, const SolveRequest& request,
                             bool transposed, const Array& b, const std::optional<Array>& guess,
                             const Array& x) const {
  return x.size() > 0 ? state_->solve(ctx, op, request, transposed, b, guess, x) : 1;
}

PreparedSolver::Residuals PreparedSolver::residuals(const Context& ctx, bool transposed,
                                                    const Array& b, const Array& x) const {
  return state_->residuals(ctx, transposed, b, x);
}

}  // namespace spadix::detail
