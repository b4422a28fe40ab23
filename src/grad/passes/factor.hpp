#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// Works on the factors of a large product that nothing needs whole: it reassociates products of
/// products, and takes norms and sums of squares from Gram matrices. It also unwraps what lowering
/// has rewritten, so no pattern may be taken from its result. With Options::rewrite off, the graph
/// stays as it is.
///
/// Every result still depends on all that it did, so no collective goes.
Terms factor(const Setting& setting, const Terms& roots);

}  // namespace spadix::detail
