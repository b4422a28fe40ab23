// The set-up of an eigensolver: the inverse of A - shift M, or a preconditioner for it.
#pragma once

#include <spadix/ops/implicit/eigen_options.hpp>
#include <spadix/ops/implicit/pencil.hpp>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/ops/solvers/report.hpp>

namespace spadix::detail {

struct ShiftedInverse {
  /// For blocks that lie apart.
  void apply(const Context& ctx, const char* op, const Array& r, const Array& z) const;

  double shift = 0;
  std::optional<DirectFactor> factor;
  std::shared_ptr<const Preconditioning> preconditioner;
  /// If it has this, MINRES solves with it, and the preconditioner is for another shift.
  std::optional<Operand> matrix;
};

/// Makes them for one pencil, which must outlive it, and counts them in the report. Each is for a
/// diagonal that is raised by a little more than rounding, so a singular matrix has one too.
class InverseMaker {
 public:
  InverseMaker(const char* op, const Pencil& pencil, const EigenOptions& options);

  /// The first shift that `definite` tries.
  double likely_shift() const;

  /// For a shift below the eigenvalues. Factors prove that. A preconditioner is positive definite
  /// even if it is not so.
  ShiftedInverse definite(const Context& ctx, bool factors, double first_shift) const;

  /// None if a pivot is zero. Throws SolveFailure if the factors would not fit.
  std::optional<ShiftedInverse> factored(const Context& ctx, double shift) const;

  /// By MINRES. `before` may be another such.
  ShiftedInverse iterated(const Context& ctx, double shift, const ShiftedInverse* before) const;

  /// Of the preconditioner.
  SolveOptions settings;

 private:
  std::optional<ShiftedInverse> preconditioned(const Context& ctx, double shift) const;

  const char* op_;
  const Pencil& pencil_;
  SolveReport* report_;
};

}  // namespace spadix::detail
