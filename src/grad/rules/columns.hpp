#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail::term {

/// Side by side.
Term concat(const Term& a, const Term& b);

}  // namespace spadix::detail::term
