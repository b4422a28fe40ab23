// Element-by-element ops on terms of one shape.
#pragma once

#include <spadix/grad/node.hpp>

namespace spadix::detail::term {

Term add(const Term& a, const Term& b);
Term multiply(const Term& a, const Term& b);
Term scale(const Term& a, double factor);

}  // namespace spadix::detail::term
