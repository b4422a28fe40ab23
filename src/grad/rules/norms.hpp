#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// The 2-norms of `x`, with both axes kept. `total` sums what has the shape of its stored values,
/// over the axes.
Term norms_of(const Value& x, Axes axes, const std::function<Term(const Term&)>& total);

}  // namespace spadix::detail
