// The way of every call:
//
//   trace -> lower -> merge -> differentiate -> simplify -> share -> flatten -> fuse -> plan -> run
#pragma once

#include <functional>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/passes/reuse.hpp>
#include <spadix/grad/runtime/plan.hpp>

namespace spadix::detail {

/// Gives a result's terms without the rewrites that would change its pattern.
using AsWritten = std::function<Terms()>;
/// Puts the k-th result into the form in which it is wanted, once its derivatives are known.
using Fit = std::function<Value(std::size_t k, const Value&, const AsWritten&)>;

struct Lowered {
  Values results;
  Computed computed;  // by the parts of the graph that had to run early
};

/// From traced expressions to terms.
Lowered lower(Setting& setting, const char* op, const Exprs& expressions);

/// From those to the graph that computes the results.
Values compile(const Setting& setting, Lowered lowered, const Fit& fit);

/// From that graph to its kernels, in order.
Plan schedule(const Setting& setting, const Values& results);

/// Throws if the plan may not run. Call it before allocating any destination. Returns the reports
/// of solves that the call has reset so far.
std::vector<const void*> start(const Setting& setting, Plan& plan);

}  // namespace spadix::detail
