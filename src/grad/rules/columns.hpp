#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail::term {

/// Side by side.
Term concat(const Term& a, const Term& b);
/// `cols` columns of zeros, with `x` in their place from `first` on.
Term padded(const Term& x, Offset first, Offset cols);

}  // namespace spadix::detail::term
