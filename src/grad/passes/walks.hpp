#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// Joins products and softmaxes on one pattern, with the pointwise ops and totals between them,
/// into walks over its rows (ops/products/walk.hpp). It comes before the other fusions, which take
/// what it leaves. The result has no derivative.
Terms fuse_walks(const Setting& setting, const Terms& roots);

}  // namespace spadix::detail
