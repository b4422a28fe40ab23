#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// Writes each element-by-element op and each reduction of a batch as one of a single matrix that
/// holds all the members. So they need no kernels of their own, and fuse as any others do.
Terms flatten(const Terms& roots);

}  // namespace spadix::detail
