#pragma once

#include <spadix/backends/runtime/context.hpp>

namespace spadix::detail {

/// The items of each key that occurs.
struct KeyGroups {
  Offset count = 0;
  Buffer<Index> keys;     // ascending
  Buffer<Offset> starts;  // group t has the items order[starts[t] .. starts[t + 1]), ascending
  Buffer<Offset> order;
};

/// For `count` keys in [0, bound). Time and memory follow `count`. It waits once.
KeyGroups group_by_key(const Context& ctx, const Index* keys, Offset count, Offset bound);

}  // namespace spadix::detail
