#pragma once

#include <spadix/grad/runtime/plan.hpp>

namespace spadix::detail {

using Destinations = std::vector<std::optional<Array>>;

/// Runs the kernels and returns the outputs, without a fence. Output k is written to
/// destinations[k] if there is one; otherwise it may be an input or memory from the pool.
Arrays run(const Context& ctx, const Plan& plan, const Destinations& destinations = {});

}  // namespace spadix::detail
