#pragma once

#include <spadix/grad/passes/closure.hpp>
#include <spadix/grad/runtime/plan.hpp>

namespace spadix::detail {

/// A function of an unknown that an op evaluates many times, as a graph whose leaves are holes. All
/// that does not depend on the unknown is computed outside, once, and comes in as its parameters.
struct Body {
  /// `outputs` read the leaves that `unknowns` maps to terms of the hole `its_unknown`. Sets
  /// `arguments` to the terms of the outer graph that the parameters stand for.
  Body(const Setting& of_call, Term its_unknown, const std::map<Term, Term>& unknowns,
       const Terms& outputs, Terms& arguments);

  /// The first result's Jacobian, or its transpose, times `direction`.
  Term tangent() const;
  Term adjoint() const;

  /// For one term of the holes, which may hold requests for derivatives.
  Plan compiled(const Term& output) const;

  /// The call's. It does not keep the function object alive, which may keep this.
  Setting setting;
  Term unknown;
  /// One more hole of that type.
  Term direction;
  Terms parameters;
  /// Simplified and without requests, but fit to be differentiated.
  Terms results;
};

}  // namespace spadix::detail
