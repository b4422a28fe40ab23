#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// A canonical support that holds every element that can be other than zero in one of the `parts`
/// of a value, or null if structure alone does not tell. The guard may refuse it, for `op`.
Support bound_of(const Setting& setting, const char* op, const Terms& parts);

}  // namespace spadix::detail
