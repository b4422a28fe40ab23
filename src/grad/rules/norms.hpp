#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// y, if `x` is the norm of all of a dense y. Otherwise null.
Term operand_of_norm(const Term& x);

}  // namespace spadix::detail
