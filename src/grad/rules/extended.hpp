// Terms in another precision than their inputs have.
#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/ops/products/extended.hpp>

namespace spadix::detail::term {

/// A copy of `x` in float or double.
Term cast(const Term& x, ScalarType scalar);
/// The same, but it copies no more than it must.
Term converted(const Term& x, ScalarType scalar);

// The rest compute in extended precision, take any scalar type, and have no derivative.

/// On terms of one shape.
Term extended(Arithmetic arithmetic, const Term& a, const Term& b);
/// a x, where `a` is the values on `support` or, if that is null, dense.
Term extended_product(const Support& support, const Term& a, const Term& x);
Term rounded(const Term& x, ScalarType scalar);

}  // namespace spadix::detail::term
