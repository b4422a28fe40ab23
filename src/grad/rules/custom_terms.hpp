// For the passes: a pointwise CustomOp, or one of its derivatives, on other elements.
#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// Whether `x` is an output of such a kernel, which is then its one input.
bool is_pointwise_custom(const Term& x);

/// That output, of the kernel on other inputs of one shape.
Term custom_on(const Term& x, Terms inputs);

}  // namespace spadix::detail
