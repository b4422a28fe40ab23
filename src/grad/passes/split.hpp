#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// Where to cut gradients in two, for a backward half that runs later: the leaves and kernels that
/// neither depend on the seeds nor are recomputed, yet are read by something that is.
Terms read_by_backward(const Terms& gradients, const Terms& seeds);

}  // namespace spadix::detail
