// Maxima. Each is 0 over no entries, and ties share the gradient equally.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// The largest stored entries, with both axes kept.
Term peaks_of(const Value& x, Axes axes);

/// y_ij = max a_ik x_kj, over the entries of the sparse `a`.
Term max_product_of(const Value& a, const Term& x);

}  // namespace spadix::detail
