// A call runs a part of its graph early where an op needs a dense value's pattern. These keep what
// that part computed, so that the rest of the call reads the same numbers and does no work twice.
#pragma once

#include <map>
#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// By op, which stays the same when a pass copies a node.
using Computed = std::map<std::shared_ptr<const Op>, Array>;

/// The kernels behind `early` whose results are worth keeping: those that `later` reads and, for a
/// derivative to read, all but the pointwise ones, as far back as the last checkpoint.
Terms worth_keeping(const Term& early, const Terms& later, bool has_derivatives);

/// The graph with inputs in place of what has been computed.
Terms reuse(const Computed& computed, const Terms& roots);

}  // namespace spadix::detail
