#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// The gradients of the graph `forward`, reading recomputed copies in place of the nodes that lie
/// inside a checkpoint.
Terms with_recomputation(const Ordered<Node>& forward, const Terms& gradients);

}  // namespace spadix::detail
