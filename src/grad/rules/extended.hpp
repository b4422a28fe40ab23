// Terms in extended precision. Their inputs may have any scalar type, and they have no derivative.
#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/ops/products/extended.hpp>

namespace spadix::detail::term {

/// On terms of one shape.
Term extended(Arithmetic arithmetic, const Term& a, const Term& b);
/// a x, where `a` is the values on `support` or, if that is null, dense.
Term extended_product(const Support& support, const Term& a, const Term& x);
Term rounded(const Term& x, ScalarType scalar);

}  // namespace spadix::detail::term
