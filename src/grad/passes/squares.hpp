// For `factor`: the norm of a sum of thin products, sparse matrices, rows and columns, or the sum
// of its squares, from Gram matrices.
#pragma once

#include <spadix/grad/passes/uses.hpp>

namespace spadix::detail {

/// A replacement for `x`, or null unless it is one of those, and so avoids a large array and is
/// cheaper.
Term without_squares(const Setting& setting, const Uses& uses, const Term& x);

}  // namespace spadix::detail
