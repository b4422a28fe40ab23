// Rewrites that are made while lowering, since they need to know patterns. Each result is wrapped
// in a view that tells what the op as written would have, so that no later pattern depends on it.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// Lowers `matmul`. Either operand's pattern may be deferred. A masked softmax is multiplied at its
/// mask alone, and a sparse product that fills in is applied to a dense matrix factor by factor.
Value rewritten_product(const Setting& setting, const Value& a, const Value& b);

/// The dense `x` at a mask, if its structure shows it to be -inf everywhere else.
std::optional<Value> unmasked_logits(const Setting& setting, const Value& x);

/// The dense softmax, or its logarithm, of what is -inf but for `logits`. `y` is that of the stored
/// entries.
Value masked_softmax(const Value& logits, const Value& y, Axes axes, bool as_log);

/// `x` on the mask of a softmax that it is made from, if it is 0 everywhere else. Otherwise `x`.
Value within_mask(const Value& x);

/// For a node of Code::rewritten: the support outside which the op as written is zero by structure,
/// or null.
Support bound_as_written(const Term& x);

}  // namespace spadix::detail
