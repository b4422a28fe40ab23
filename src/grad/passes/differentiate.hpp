#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// Reverse mode: each argument's cotangent, as terms, given a seed for each result. The arguments
/// are leaves.
Terms differentiate(const Context& ctx, const Terms& results, const Terms& seeds,
                    const Terms& arguments);

}  // namespace spadix::detail
