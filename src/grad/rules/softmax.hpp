#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// The softmax of the stored entries of `x` over the axes, or its logarithm.
Value normalized(const Value& x, Axes axes, bool as_log);

/// log(totals), for sums of exp(x - peak). `without_peaks` leaves out the terms that are 1.
Term logs_of(const Term& totals, const Term& without_peaks);

}  // namespace spadix::detail
