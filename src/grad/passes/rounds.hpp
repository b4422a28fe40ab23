// The passes that answer a graph's requests for derivatives, in the order in which they take turns.
#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// `factor`, then `simplify`. The result can be differentiated only if the graph holds a request.
Terms simplified(const Setting& setting, const Terms& graph);

/// One round for each order. A function is simplified first, or the adjoints of its sums and
/// restrictions would be as large as the arrays that those avoid.
Terms differentiated(const Setting& setting, Terms graph, bool* was_factored = nullptr);

}  // namespace spadix::detail
