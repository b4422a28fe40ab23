// Products with a residual's Jacobian, or with its transpose, that never form it.
#pragma once

#include <spadix/grad/runtime/root_rule.hpp>
#include <spadix/grad/runtime/run.hpp>

namespace spadix::detail {

/// A product, cut in two so that the residual's own work is done once for all directions.
struct Sweep {
  /// `output` is the body's tangent or its adjoint.
  static Sweep of(const Body& body, const Term& output);

  /// All that does not depend on the direction, with an output for each hole.
  Plan at_point;
  Terms holes;
  Plan product;
};

/// The product at one point, on the columns of the call's space. Magnitudes are estimates.
class SweepOperator final : public LinearOperator {
 public:
  /// `first` is the number of the rank's first element among all.
  SweepOperator(const RootCall& call, const Sweep& sweep, const Array& u, Offset first);

  void apply(const Array& x, const Array& y) const override;
  void apply_magnitudes(const Array& x, const Array& y) const override;
  /// In the working precision, which is all that a sweep has.
  void exact_residual(const Array& b, const Array& x, const Array& r) const override;
  /// The rows' sizes stand for them.
  Array values() const override;

 private:
  const RootCall& call_;
  const Sweep& sweep_;
  Offset first_;
  GivenLeaves known_;
};

}  // namespace spadix::detail
