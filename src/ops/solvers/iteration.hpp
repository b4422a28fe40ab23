// A Krylov method's run on a panel of right-hand sides. They advance together, through one product
// and one application of the preconditioner, each with its own scalars. Every method runs in cycles
// that start from the true residual, so that convergence is never taken from a recurrence that has
// drifted. Within a cycle the host reads numbers once an iteration.
#pragma once

#include <cmath>
#include <functional>
#include <spadix/ops/solvers/preconditioner.hpp>

namespace spadix::detail {

/// How one right-hand side stands.
struct Progress {
  /// Of a number that lies between the extreme singular values of the preconditioned matrix.
  void note_size(double size);
  /// What those tell of its condition number.
  double condition() const { return largest_size / least_size; }
  /// Ends the run, and drops the cycle's correction.
  void fail(std::string cause, const char* its_remedy);
  /// Fails unless the number is finite.
  bool require_finite(double number);
  void fail_as_singular();

  Offset iterations = 0;
  double residual = 1;     // relative
  bool is_active = false;  // in the running cycle
  bool is_done = false;
  bool is_from_guess = false;
  bool met_null_vector = false;
  std::optional<std::string> failure;
  const char* remedy = "";
  double least_size = INFINITY;
  double largest_size = 0;
};

/// All its arguments must outlive it.
class Iteration {
 public:
  /// For at most `most_panel_columns` right-hand sides.
  Iteration(const LinearSystem& its_system, const Preconditioning& preconditioner, bool transposed,
            const std::vector<RightHandSide>& sides, const SolveOptions& its_options);

  /// From 0, or from a guess for each column, unscaled, where that leaves a smaller residual. Even
  /// after a failure, x is the last that a cycle finished.
  void run(const std::vector<Array>& guesses = {});

  // What the cycles use.
  /// Whether any column is active. A cycle asks before each iteration.
  bool goes_on();
  /// Uninitialized, with a column for each right-hand side.
  Array panel() const;
  /// Uninitialized doubles in the instance's memory: `count` rows, and a column for each side.
  Array numbers(Offset count) const;
  /// Adds up `count` of their rows over all the owners of the vectors.
  void add_up(const Array& numbers, Offset first, Offset count) const;
  /// The first `count` rows. Fences.
  std::vector<double> read(const Array& numbers, Offset count) const;
  void precondition(const Array& from, const Array& to) const;
  /// Counts an iteration of column j, whose residual now has this length in the weighted norm.
  void advance(int j, double length);
  /// The same for each active column's r = a u + b v, from the weighted products of u and v. Where
  /// those lose the length, to cancellation or their range, r is measured.
  struct Combination {
    double a, b, uu, uv, vv;
  };
  void advance(const std::vector<Combination>& combinations);
  double length_of_side(int j) const { return sides_[j].length; }

  const LinearSystem& system;
  const Context& ctx;
  const SolveOptions& options;
  const int width;
  /// 2 if GMRES and BiCGStab take complex coefficients. With real ones they would see a real form's
  /// eigenvalues and their conjugates too. Multigrid does not commute with i, and leaves them all
  /// near 1.
  const int parts;
  /// Of the norm for residuals; null for ones.
  Array weights;
  Array x;
  /// b - A x between cycles. A cycle uses it up.
  Array r;
  std::vector<Progress> columns;
  /// As in KrylovSolver.
  std::function<bool(Offset iterations, double residual)> gives_up;

 private:
  void start_from(const std::vector<Array>& guesses);
  /// Sets r from x, and returns its relative lengths.
  std::vector<double> renew_residual();
  bool activate();
  void add_to_solution(const Array& correction);
  bool is_rounding_error(int j) const;

  const Preconditioning& preconditioner_;
  bool transposed_;
  const std::vector<RightHandSide>& sides_;
  Array b_;
  Offset asked_at_ = 0;  // iterations
  bool has_given_up_ = false;
};

// Each runs until no column is active, and returns the correction to x: apart from x, whose
// rounding would swallow small steps.
Array cg_cycle(Iteration& run);
Array minres_cycle(Iteration& run);
Array bicgstab_cycle(Iteration& run);
Array gmres_cycle(Iteration& run);

}  // namespace spadix::detail
