// Structures that are blocks of a larger one.
#pragma once

#include <spadix/formats/structure/structure.hpp>

namespace spadix::detail {

/// A support, with the row and the column at which it starts.
struct PlacedSupport {
  Support support;
  Offset top;
  Offset left;
};

/// The entries of `a` and then those of `b`, in the least rectangle that holds both. It is kept
/// with them, and serves wherever else they lie so to each other.
PlacedSupport joined(const Context& ctx, const PlacedSupport& a, const PlacedSupport& b);

}  // namespace spadix::detail
