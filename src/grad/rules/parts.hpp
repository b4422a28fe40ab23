// A complex value is two real terms on one support. So every rule and pass serves it unchanged, and
// the chain rule on the parts gives dL/dRe + i dL/dIm.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// The real part for 0 and the imaginary part for 1, on the same pattern. `x` may be real.
Value part(const Value& x, int index);

/// The complex value with these parts, which broadcast to the shape. It is sparse, on the union of
/// their patterns, if each is sparse or the number 0.
Value from_parts(const Setting& setting, const Shape& shape, const Value& re, const Value& im);

/// What a formula's `lower` gives, or stands for if an input is complex.
Value lower_by_parts(const Setting& setting, const Formula& formula, const Values& inputs);

/// The one term that holds the elements of a result as the caller does.
Term interleaved(const Value& x);
/// Whether `x` is such a term of a complex value. Its inputs are then the parts.
bool is_interleaved(const Term& x);

/// `x`, with imaginary parts of 0 if it is real.
Expr as_complex(const Expr& x);

/// function(x) for a real `x`, and otherwise the same of each part.
Expr by_parts(const Expr& x, const std::function<Expr(const Expr&)>& function);

}  // namespace spadix::detail
