#pragma once

#include <spadix/grad/runtime/plan.hpp>

namespace spadix::detail {

using Destinations = std::vector<std::optional<Array>>;
/// Values for holes. The plan need not have each.
using GivenLeaves = std::vector<std::pair<Term, Array>>;

/// Runs the kernels and returns the outputs, without a fence. Output k is written to
/// destinations[k] if there is one; otherwise it may be an input or memory from the pool.
Arrays run(const Context& ctx, const Plan& plan, const Destinations& destinations = {},
           const GivenLeaves& given = {});

}  // namespace spadix::detail
