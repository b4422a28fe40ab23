// A program's collectives, in a form that the ranks can compare.
//
// Rewrites depend on local extents, but none takes away a path between two nodes, so all ranks have
// the same collectives. Their order can differ: what is recomputed runs when its first reader does.
#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

struct Sequence {
  Sequence(const Ordered<Node>& steps, ScalarType type);

  std::uint64_t unordered_hash() const;
  std::uint64_t ordered_hash() const;

  /// The steps, with collectives brought forward until their keys are in the wanted order.
  Ordered<Node> reordered(const Ordered<Node>& steps,
                          const std::vector<std::uint64_t>& wanted) const;

  Terms collectives;
  std::vector<std::uint64_t> keys;
};

}  // namespace spadix::detail
