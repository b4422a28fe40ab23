#pragma once

#include <spadix/grad/node.hpp>

namespace spadix::detail {

/// The cotangent of each of `arguments`, given the cotangent `seed` of `result`. They are ordinary
/// terms, and so can be differentiated in turn.
Terms differentiate(const Term& result, const Term& seed, const Terms& arguments);

}  // namespace spadix::detail
