#pragma once

#include <spadix/backends/runtime/context.hpp>

namespace spadix::detail {

/// Replaces each of `count` numbers by the sum of those before it, and puts the total in
/// data[count].
void exclusive_scan(const Context& ctx, const char* label, Offset* data, Offset count);

/// The permutation that sorts `count` keys in [0, bound). Equal keys keep the order of `start`,
/// a permutation that this call consumes, or their own order if it is null. Time and memory
/// follow `count`, not `bound`.
Buffer<Offset> stable_order(const Context& ctx, const Index* keys, Offset count, Offset bound,
                            Buffer<Offset> start = nullptr);

}  // namespace spadix::detail
