#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// dy/dx as a sparse value, on the support that `dependence_of` gives. x is a leaf or a mark, and y
/// may still hold requests for derivatives. The value can be differentiated like any other.
Value jacobian_value(const Setting& setting, const char* op, const Term& y, const Term& x);

/// The same where y is a gradient by x. Pattern and values are exactly symmetric.
Value hessian_value(const Setting& setting, const char* op, const Term& y, const Term& x);

}  // namespace spadix::detail
