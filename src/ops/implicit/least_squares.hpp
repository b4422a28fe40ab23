// x = A^+ b for one real sparse matrix of any shape and rank. It iterates, and turns to a
// factorization when that is the cheaper way, or the only one to an answer that can be trusted.
#pragma once

#include <spadix/ops/implicit/fit_factors.hpp>
#include <spadix/ops/implicit/lsqr.hpp>
#include <spadix/ops/implicit/lstsq_options.hpp>

namespace spadix::detail {

/// What the fits with one matrix and with its transpose share. Its calls fence, and throw
/// SolveFailure with `op` in front of the message.
class LeastSquares {
 public:
  /// `a` is canonical, and already has the rows or columns of the options' damping. With `copies`
  /// it keeps no reference to the values.
  LeastSquares(const Context& ctx, const char* op, const Operand& a, LstsqOptions options,
               bool copies);

  /// For the matrix's structure or, with `transposed`, its transpose. The report gets the residual
  /// only with `shows_residual`.
  void solve(const Context& ctx, const char* op, bool transposed, const Array& b, const Array& x,
             bool shows_residual);

  /// Throws unless the rank is the shorter extent.
  void require_full_rank(const Context& ctx, const char* op);

 private:
  /// Of an iteration.
  struct Outcome {
    double error = 0;  // infinite if it has no answer
    double residual = 0;
    bool has_given_up = false;
  };
  using Fit = std::function<Outcome(const Array& b, const Array& x)>;

  Array solve_panel(const Context& ctx, const char* op, bool is_wide, const Array& b);
  /// Of a wide fit with damping, the caller wants only the rows that belong to A, and the others
  /// are far larger if b has no close fit. This is by how much, or 1.
  double damping_excess(const Context& ctx, bool is_wide, const Array& b, const Array& x) const;
  /// Where that spoils the wanted rows, fits them again with the damping below A.
  Outcome refit_damped(const Context& ctx, const char* op, Outcome first, bool is_wide,
                       const Array& b, const Array& x);
  /// Runs `attempt` until its outcome will do, or there are factors.
  void settle(const Context& ctx, const char* op, const std::function<Outcome()>& attempt);
  Outcome iterate(const Context& ctx, const ScaledMatrix& tall, bool is_wide, const Array& b,
                  const Array& x, bool is_probe);
  /// Finds null vectors until there are no more, or `enough`.
  Outcome probe(const Context& ctx, std::size_t enough);

  /// Whether the small columns stand well above what the iteration takes for rounding.
  bool is_clear_of_rounding(const TallMatrix& t) const { return t.spread * cutoff_ < 1e-3; }
  double spent_flops() const;
  /// Of the cheapest factorization that has not been tried.
  double factor_flops(const Context& ctx, bool is_last_resort);
  void factor(const Context& ctx);

  TallMatrix tall_;
  LstsqOptions options_;
  bool is_float_;
  /// Columns count as dependent when they are so to within this share of their norms.
  double cutoff_;
  /// Whether the damping alone ensures full rank.
  bool is_damped_;
  bool is_uneven_;

  Offset iterations_ = 0;  // of the present attempt
  NullVectors null_vectors_;
  bool has_all_null_vectors_ = false;
  std::optional<NullSpace> null_space_;
  std::optional<ScaledMatrix> damped_below_;
  double dense_flops_;
  std::optional<double> sparse_flops_;
  std::optional<FitFactors> factors_;
};

}  // namespace spadix::detail
