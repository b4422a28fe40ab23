#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// Joins kernels that can share a pass over memory into nodes with several outputs: so far, the two
/// adjoints of a sparse times a dense matrix. The result has no derivative.
Terms fuse(const Terms& roots);

}  // namespace spadix::detail
