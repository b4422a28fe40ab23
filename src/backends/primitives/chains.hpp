// A sum in float drifts: each addition can lose 6e-8 of the total so far. So no kernel adds more
// than `longest_chain` floats one after another. It may add up to 16 such chains, and carries those
// sums on in double, which keeps the relative error under 1e-5 for terms of one sign, however many
// there are.
#pragma once

#include <spadix/backends/runtime/types.hpp>

namespace spadix::detail {

inline constexpr Offset longest_chain = 128;
inline constexpr Offset chains_in_float = 16;

template <class Scalar>
inline constexpr bool drifts = std::is_same_v<Scalar, float>;

}  // namespace spadix::detail
