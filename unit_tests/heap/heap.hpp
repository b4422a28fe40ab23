// This folder's program replaces operator new, to count the heap and to make it fail. Kokkos
// allocates a record for each view with new, so that covers views too.
#pragma once

#include <cstddef>
#include <cstdint>

namespace test::heap {

struct Use {
  std::int64_t bytes;        // that are in use now
  std::int64_t allocations;  // so far
};
Use use();

/// Makes one allocation of this thread fail, after `count` others. Smaller ones are passed over.
void fail_after(std::int64_t count, std::size_t smallest);
/// Calls that off, and returns whether the failure came.
bool stop_failing();

}  // namespace test::heap
