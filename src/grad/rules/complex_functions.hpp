// The element-by-element ops that are not linear, on complex operands.
#pragma once

#include <spadix/grad/rules/pointwise.hpp>

namespace spadix::detail {

/// The complex counterpart of a real rule, or null if it has none. Only a build that `has_complex`
/// defines it.
std::shared_ptr<Formula> complex_formula(const term::Rule& rule, const Shape& shape,
                                         const Exprs& operands);

}  // namespace spadix::detail
