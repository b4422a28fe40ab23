#pragma once

#include <spadix/backends/runtime/context.hpp>

namespace spadix::detail {

/// The permutation that sorts `count` keys in [0, bound). Equal keys keep the order of `start`,
/// a permutation that this call consumes, or their own order if it is null. Time and memory
/// follow `count`, not `bound`.
Buffer<Offset> stable_order(const Context& ctx, const Index* keys, Offset count, Offset bound,
                            Buffer<Offset> start = nullptr);

}  // namespace spadix::detail
