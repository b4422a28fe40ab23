// Values that all ranks hold alike, and the two ops between them and values that differ by rank.
//
// A replicated value is one value, and so is its cotangent. The sum over the ranks and `replicate`
// are then each other's adjoints, and only the first communicates.
#pragma once

#include <spadix/dist/collective.hpp>

namespace spadix::detail {

/// Throws if a derivative would pass between the two kinds of value by any other op.
void check_replication(const Ordered<Node>& graph, const std::vector<bool>& active,
                       const Terms& results, const Terms& seeds);

/// What each parameter must be for its derivative to be right, in a partitioned residual of a
/// partitioned unknown. Both are leaves. Throws as that check does.
std::vector<Holding> holdings_in_residual(const Term& residual, const Term& unknown,
                                          const Terms& parameters);

}  // namespace spadix::detail
