#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/ops/products/determinants.hpp>

namespace spadix::detail::term {

/// Which function `x` is of its inputs, if it is a real one that has a closed form.
std::optional<SquareFunction> closed_form_in(const Term& x);

}  // namespace spadix::detail::term
