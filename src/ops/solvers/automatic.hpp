// Which methods `solve(A, b)` tries, in which order, and for how long. It goes by counts and never
// by a clock, so that results repeat.
#pragma once

#include <functional>
#include <optional>
#include <spadix/ops/solvers/options.hpp>
#include <spadix/ops/solvers/profile.hpp>

namespace spadix::detail {

struct Attempt {
  enum class Kind { iterative, direct, shifted };

  Kind kind;
  SolveOptions options = {};  // if iterative
};

/// What a factorization is given.
struct Factored {
  Operand a;
  /// Whether it may read one triangle, and leave the difference to refinement.
  bool is_symmetric;
};

/// The matrix `real`, which has the profile, or the `complex` one that it may be the real form of.
Factored to_factor(const Operand& real, const MatrixProfile& profile,
                   const std::optional<Operand>& complex);

/// Whether the methods for symmetric matrices suit it, given the rounding of its values.
inline bool counts_as_symmetric(const MatrixProfile& profile, ScalarType precision) {
  return profile.asymmetry <= (precision == ScalarType::float32 ? 1e-6 : 1e-10);
}

class Strategy {
 public:
  /// For `columns` right-hand sides in all, and values that were rounded to `precision`.
  Strategy(Operand a, const MatrixProfile& profile, ScalarType precision, Offset columns,
           const std::optional<Operand>& complex = std::nullopt);

  /// What to try now that the attempts before have failed, if anything is left.
  std::optional<Attempt> next(const Context& ctx);
  /// No iteration is worth trying after factors have failed to give an answer.
  void note_factors() { iterative_.clear(); }

  /// For one run of the current method, as KrylovSolver::gives_up. It must not outlive this.
  std::function<bool(Offset, double)> patience(const Context& ctx, double tolerance);

 private:
  bool prefers_direct(const Context& ctx);
  /// What the direct solves cost, in iterations with multigrid for each right-hand side. The first
  /// call for a pattern orders it.
  double direct_iterations(const Context& ctx);

  Operand a_;
  Factored factored_;
  MatrixProfile profile_;
  double columns_;
  bool is_symmetric_;
  std::vector<SolveOptions> iterative_;  // still to try
  std::vector<Attempt::Kind> direct_;
  int attempts_ = 0;
  double iteration_cost_ = 1;  // of the current method, beside one with multigrid
  std::optional<double> direct_iterations_;
};

}  // namespace spadix::detail
