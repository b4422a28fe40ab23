// Rewrites that are made while lowering, since they need to know patterns. Each result is wrapped
// in a view from which the op as written can be had again, so that no pattern depends on the
// rewrite.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// Lowers `matmul`. Either operand's pattern may be deferred. A masked softmax is multiplied at its
/// mask alone, and a sparse product that fills in is applied to a dense matrix factor by factor.
Value rewritten_product(const Setting& setting, const Value& a, const Value& b);

/// The dense `x` at a mask, if its structure shows it to be -inf everywhere else.
std::optional<Value> unmasked_logits(const Setting& setting, const Value& x);

/// The softmax, or its logarithm, of a dense `x` that is -inf but for `logits`. `y` is that of the
/// stored entries.
Value masked_softmax(const Term& x, const Value& logits, const Value& y, Axes axes, bool as_log);

using LineReducer = Term (*)(const Value&, Axes);
/// The reduction of the dense `x`, from the only part of it that counts.
Term reduced_at(const Term& x, const Value& part, Axes axes, LineReducer reduce);
/// One that zeros do not change, at the mask alone if `x` is made from a masked softmax.
Term reduced_within_mask(const Value& x, Axes axes, LineReducer reduce);

/// The graph with each of these rewrites undone. It is for finding patterns, and not for running.
Terms without_rewrites(const Terms& roots);

}  // namespace spadix::detail
