#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// A canonical support that holds every element of `x` that can be other than zero, or null if
/// structure alone does not tell. The guard may refuse it, for `op`.
Support bound_of(const Setting& setting, const char* op, const Term& x);

}  // namespace spadix::detail
