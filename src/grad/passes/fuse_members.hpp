#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// On a CPU, joins the products, determinants and inverses of a batch of small matrices, with the
/// lookups, pointwise ops, sums and assembly around them, into kernels that keep all but their
/// results in the cache.
Terms fuse_members(const Setting& setting, const Terms& roots);

}  // namespace spadix::detail
