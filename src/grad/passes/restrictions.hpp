// For `simplify`: some of a node's elements, without the rest. Each rule takes one step, and asks
// for the parts of the node's inputs that it needs.
#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// A replacement for each of the distinct restrictions and slices of `x`, or none at all if it is
/// better to compute `x` whole. Wherever two of them meet, they agree to the last bit.
Terms elements_without_whole(const Setting& setting, const Term& x, const Terms& parts);

}  // namespace spadix::detail
