// The way of every call:
//
//   trace -> lower -> differentiate -> simplify -> share -> fuse -> plan -> run
#pragma once

#include <functional>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/runtime/plan.hpp>

namespace spadix::detail {

/// Puts the k-th result into the form in which it is wanted, once its derivatives are known.
using Fit = std::function<Value(std::size_t k, const Value&)>;

/// From traced expressions to the graph that computes them.
Values compile(Setting& setting, const char* op, const Exprs& expressions, const Fit& fit);

/// From that graph to its kernels, in order.
Plan schedule(const Setting& setting, const Values& results);

/// Throws if the plan may not run. Call it before allocating any destination. Returns the reports
/// of solves that the call has reset so far.
std::vector<const void*> start(const Setting& setting, Plan& plan);

}  // namespace spadix::detail
