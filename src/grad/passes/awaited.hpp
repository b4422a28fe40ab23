#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// A number for each step. Steps with one number wait for the same collectives, so one kernel can
/// do them all without tying any two collectives to an order. Ranks fuse by their own sizes, and
/// each must still be able to follow the order of the first.
std::vector<std::size_t> awaited_collectives(const Ordered<Node>& steps);

}  // namespace spadix::detail
