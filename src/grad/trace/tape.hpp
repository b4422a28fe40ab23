// The untyped half of vjp.
#pragma once

#include <functional>
#include <spadix/grad/runtime/workspace.hpp>

namespace spadix::detail {

/// Takes the result's cotangent, and returns that of each argument.
using Backward = std::function<std::vector<std::any>(const Expr&)>;

struct Recorded {
  std::any value;
  Backward backward;
};

/// Runs the forward pass and saves what the backward one reads. It keeps no reference to an input,
/// unless that is lent.
Recorded record(const Workspace& workspace, const Expr& result, const Wanted& wanted,
                const Exprs& arguments, const std::vector<Wanted>& wanted_gradients,
                const void* trace);

/// The same without running anything: the value and the cotangents are Exprs.
Recorded record_nested(const Expr& result, const Exprs& arguments);

}  // namespace spadix::detail
