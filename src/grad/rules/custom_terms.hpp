// What the passes know of a CustomOp and its derivatives.
#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// Whether `x` would run a `tangent` kernel that is not set.
bool is_missing_tangent(const Term& x);

/// Whether `x` is an output of a pointwise op's kernel, which is then its one input.
bool is_pointwise_custom(const Term& x);

/// That output, of the kernel on other inputs of one shape.
Term custom_on(const Term& x, Terms inputs);

}  // namespace spadix::detail
