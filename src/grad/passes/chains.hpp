// For `factor`: a product of products, in the order that costs least.
#pragma once

#include <spadix/grad/passes/uses.hpp>

namespace spadix::detail {

/// A replacement for the product `x`, or null unless another order avoids a large array and is far
/// cheaper.
Term reassociated(const Setting& setting, const Uses& uses, const Term& x);

}  // namespace spadix::detail
