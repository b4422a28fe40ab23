#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// `value`, with the derivative of the logsumexp of the stored entries of `x` over the axes.
Term with_slope_of_logsumexp(const Term& value, const Value& x, Axes axes);

}  // namespace spadix::detail
