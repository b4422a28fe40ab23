#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// Gives one `set_up` leaf to all solves that have one key, and matrices that are computed from the
/// same things in the same way. `outlive_call` is for a graph whose second half a pullback keeps.
Terms share_set_ups(const Terms& roots, bool outlive_call = false);

}  // namespace spadix::detail
