#pragma once

#include <functional>
#include <spadix/grad/ir/expr.hpp>

namespace spadix::detail {

/// The results, with what `build` makes on the way to them marked for recomputation.
Exprs checkpointed(const std::function<Exprs()>& build);

}  // namespace spadix::detail
