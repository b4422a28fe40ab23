#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// Computes a node only as far as it is read. Restrictions, slices and sums move towards the
/// leaves, until they meet a node that is needed whole anyway, or is cheaper so. Every reader of an
/// element gets the same number. With Options::rewrite off, the graph stays as it is.
///
/// No path between two nodes goes because of their sizes, so graphs that differ only in those keep
/// the same ops that have no rule here.
Terms simplify(const Setting& setting, const Terms& roots);

}  // namespace spadix::detail
