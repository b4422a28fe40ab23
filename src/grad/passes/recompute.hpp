#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// For each node, a number for the innermost checkpoint that it lies in, or -1.
std::vector<int> checkpoints_of(const Ordered<Node>& graph);

/// The gradients of the graph `forward`, reading recomputed copies in place of the nodes that lie
/// inside a checkpoint.
Terms with_recomputation(const Ordered<Node>& forward, const Terms& gradients);

}  // namespace spadix::detail
