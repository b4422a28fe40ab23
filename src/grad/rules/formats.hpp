#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// `x` as a sparse value, if it is one or structure shows where it can be other than zero.
/// Otherwise `x` itself.
Value without_structural_zeros(const Setting& setting, const Value& x);

}  // namespace spadix::detail
