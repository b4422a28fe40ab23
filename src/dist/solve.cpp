#include <cstring>
#include <spadix/dist/boomer_amg.hpp>
#include <spadix/dist/collective.hpp>
#include <spadix/dist/solve.hpp>
#include <spadix/dist/spread.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/grad/rules/set_up.hpp>
#include <spadix/ops/solvers/report.hpp>
#include <spadix/ops/solvers/supplied.hpp>
#include <spadix/ops/solvers/triangular.hpp>

namespace spadix::detail {
namespace {

/// One solve, with its system.
class SpreadSolve {
 public:
  SpreadSolve(const Context& ctx, const char* op, const Halo& halo, const SpreadProblem& problem)
      : op_(op),
        halo_(halo),
        problem_(problem),
        space_(ctx, problem.values.type, halo),
        matrix_(ctx, halo, problem.values, problem.transposed),
        system_(space_, matrix_) {}

  bool precondition(const SolveOptions& options, SpreadSetUp& set_up) const {
    auto& own = set_up.preconditioners[problem_.transposed ? 1 : 0];
    const auto& other = set_up.preconditioners[problem_.transposed ? 0 : 1];
    if (!own && other && serves_both_ways(options)) own = other;
    if (own) return false;
    own = preconditioner(options);
    return true;
  }

  void iterate(const SolveOptions& options, SpreadSetUp& set_up, const Reporter& reporter,
               const Array& x) const {
    const bool transposed = problem_.transposed;
    if (precondition(options, set_up)) reporter.add_set_up();
    const Preconditioning& own = *set_up.preconditioners[transposed ? 1 : 0];
    reporter.add_solve(
        KrylovSolver(op_, system_, own, transposed, options).solve(problem_.b, problem_.guess, x));
  }

  void hand_over(const SpreadSolver& solver, const Array& x) const {
    const Context& ctx = space_.ctx;
    const bool transposed = problem_.transposed;
    const Operand rows = in_row_order(
        ctx, halo_.parts == 1 ? Operand{halo_.pattern, matrix_.values()} : complex_rows());
    const auto supplied = [&](const Array& given, const Array& result) {
      halo_.group->call_out(
          op_, [&] { call_solver(ctx, solver.callback, rows, transposed, given, result); });
    };
    solve_and_judge(op_, system_, supplied, solver.tolerance, problem_.b, x);
  }

 private:
  /// From the left column of each block of the real form.
  Operand complex_rows() const {
    const Context& ctx = space_.ctx;
    const Offset nnz = halo_.complex_pattern.nnz();
    const Array blocks = scratch_array(ctx, "spadix::solve::blocks", space_.type, 1, 4 * nnz);
    const Array values =
        scratch_array(ctx, "spadix::solve::values", complex_type(space_.type), 1, nnz);
    distribute(ctx, *halo_.from_blocks, matrix_.values(), blocks);
    for (const int k : {0, 1}) copy(ctx, blocks.columns(2 * nnz * k, nnz), values.part(k));
    return {halo_.complex_pattern, values};
  }

  bool serves_both_ways(const SolveOptions& options) const {
    if (options.preconditioner != Preconditioner::amg || options.method == Krylov::cg ||
        options.method == Krylov::minres) {
      return true;
    }
    // A preconditioner need not be exact, so nearly symmetric will do.
    return space_.largest(space_.quotient(matrix_.asymmetry(), system_.row_sizes)) <=
           64 * epsilon_of(space_.type);
  }

  std::shared_ptr<const Preconditioning> preconditioner(const SolveOptions& options) const {
    const Context& ctx = space_.ctx;
    const Operand block = matrix_.block(options.preconditioner != Preconditioner::ilu);
    if (options.preconditioner != Preconditioner::amg)
      return make_preconditioner(op_, system_, block, options);
    if (!system_.is_finite) fail_iteration(op_, "the matrix holds NaN or infinity", options.method);
    if (const auto row = space_.first_coordinate(first_bad_pivot(ctx, in_row_order(ctx, block)))) {
      fail_iteration(op_,
                     join("multigrid has a zero pivot in row ", *row / halo_.parts,
                          ", so it needs another preconditioner or order of rows"),
                     options.method);
    }
    const Array values =
        options.method == Krylov::minres ? with_positive_trace() : matrix_.values();
    return make_boomer_amg(ctx, op_, halo_, values, problem_.transposed,
                           halo_.parts * options.block_size);
  }

  /// MINRES needs a positive definite preconditioner for a negative definite matrix too.
  Array with_positive_trace() const {
    Array values = matrix_.values();
    const Array ones = constant_array(space_.ctx, space_.type, space_.length, 1, 1);
    if (space_.dot(matrix_.diagonal().value(), ones) >= 0) return values;
    Array negated =
        scratch_array(space_.ctx, "spadix::solve::negated", values.type, values.rows, values.cols);
    axpby(space_.ctx, -1, values, 0, negated);
    return negated;
  }

  const char* op_;
  const Halo& halo_;
  const SpreadProblem& problem_;
  SpreadVectors space_;
  SpreadRows matrix_;
  LinearSystem system_;
};

std::uint64_t hash_of_fields(double tolerance, std::initializer_list<Offset> others) {
  std::uint64_t hash = 0;
  std::memcpy(&hash, &tolerance, sizeof hash);
  for (const Offset number : others) hash = mixed(hash, number);
  return hash;
}

}  // namespace

SpreadSetUp& set_up_in(const Array& leaf) {
  return *static_cast<SpreadSetUp*>(slot_in(leaf).set_up.get());
}

SpreadSetUp& agreed_set_up(Group& group, const Array& leaf) {
  // A rank that has failed has no real leaf.
  const void* own = group.has_failed() ? nullptr : slot_in(leaf).set_up.get();
  const bool all_alike =
      group.all_well_with(own != nullptr ? static_cast<const SpreadSetUp*>(own)->number : 0);
  std::shared_ptr<void>& held = slot_in(leaf).set_up;
  if (!all_alike || !held)
    held = std::make_shared<SpreadSetUp>(SpreadSetUp{group.next_set_up(), {}});
  return set_up_in(leaf);
}

std::uint64_t hash_of(const SpreadMethod& method) {
  if (const auto* solver = std::get_if<SpreadSolver>(&method)) {
    return hash_of_fields(solver->tolerance,
                          {solver->has_solve ? 1 : 0, solver->has_solve_transposed ? 1 : 0});
  }
  const auto& options = std::get<SolveOptions>(method);
  return hash_of_fields(
      options.tolerance,
      {static_cast<Offset>(options.method), static_cast<Offset>(options.preconditioner),
       options.max_iterations, options.restart, options.block_size});
}

void check_spread_solve(const Context& ctx, const char* op, ScalarType type, const Halo& halo,
                        const SpreadMethod& method) {
  if (halo.own_rows != halo.own_cols) {
    fail(op, "A is ", halo.rows, " x ", halo.cols, " and the rank owns ", halo.own_rows,
         " rows and ", halo.own_cols, " columns, but it must own as many of each");
  }
  if (const auto* options = std::get_if<SolveOptions>(&method)) {
    check_solve_options(op, *options);
    const Offset parts = is_complex(type) ? 2 : 1;
    if (options->preconditioner == Preconditioner::amg)
      check_boomer_amg(op, parts * halo.rows, parts * parts * halo.pattern.nnz(), *options);
    return;
  }
  const auto& solver = std::get<SpreadSolver>(method);
  if (!(solver.tolerance >= 0))
    fail(op, "the solver's tolerance is ", solver.tolerance, ", below 0");
  if (solver.type != type)
    fail(op, "the operands hold ", name_of(type), " but the solver takes ", name_of(solver.type));
  if (!ctx.can_access(solver.access))
    fail(op, "the execution space cannot reach the solver's memory space");
}

bool halo_precondition(const Context& ctx, const char* op, const Halo& halo,
                       const SolveOptions& options, const Array& values, bool transposed,
                       SpreadSetUp& set_up) {
  const SpreadProblem problem{values, transposed, {}, std::nullopt, {}};
  return SpreadSolve(ctx, op, halo, problem).precondition(options, set_up);
}

void halo_solve(const Context& ctx, const char* op, const Halo& halo, const SpreadMethod& method,
                const SpreadProblem& problem, const Array& x) {
  if (x.cols == 0 || halo.rows == 0) return;
  SpreadSetUp& set_up = agreed_set_up(*halo.group, problem.set_up);
  if (const auto* solver = std::get_if<SpreadSolver>(&method))
    return SpreadSolve(ctx, op, halo, problem).hand_over(*solver, x);
  const auto& options = std::get<SolveOptions>(method);
  const Reporter reporter(options.report.get());
  reporter.set_method(method_name(options));
  SpreadSolve(ctx, op, halo, problem).iterate(options, set_up, reporter, x);
}

}  // namespace spadix::detail
