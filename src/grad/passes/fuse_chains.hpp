#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// Joins pointwise ops and sums of one shape into kernels that each run a program. The other
/// kernels keep their order, and an op that the guard refuses is left for it to name. The result
/// has no derivative.
Terms fuse_chains(const Setting& setting, const Terms& roots);

}  // namespace spadix::detail
