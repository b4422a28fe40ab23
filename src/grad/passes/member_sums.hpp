#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// A product that is only summed over its members becomes one kernel for that sum. So the gradient
/// of an operand that a batch shares is no larger than the operand.
Terms fold_member_sums(const Terms& roots);

}  // namespace spadix::detail
