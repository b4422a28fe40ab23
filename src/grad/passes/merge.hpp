#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// Common subexpressions: of the nodes that compute one value in one way, the oldest stands for
/// all, as long as that keeps only a few arrays past their own last reader. Derivatives stay as
/// they were, but for the order in which cotangents are added.
///
/// These equal no other node: a variable of a pullback, a call of the user's code, what a
/// checkpoint computes again, and an op without attributes, such as a collective. Nothing merges
/// across the bounds of a checkpoint. With Options::rewrite off, the graph stays as it is.
Terms merge_equal(const Setting& setting, const Terms& roots);

}  // namespace spadix::detail
