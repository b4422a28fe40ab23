#pragma once

#include <spadix/backends/runtime/context.hpp>

namespace spadix::detail {

/// Replaces each of `count` numbers by the sum of those before it, and puts the total in
/// data[count].
void exclusive_scan(const Context& ctx, const char* label, Offset* data, Offset count);

}  // namespace spadix::detail
