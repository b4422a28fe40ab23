// How a CPU's threads share out the rows of a plan.
#pragma once

#include <spadix/backends/primitives/row_access.hpp>
#include <spadix/backends/primitives/row_plan.hpp>
#include <spadix/backends/runtime/function_ref.hpp>

namespace spadix::detail {

/// Prefetching gains when the rows that are read miss a core's own caches in an order that the
/// hardware cannot predict. Otherwise its instructions only cost time.
inline constexpr Offset prefetch_distance = 16;

/// The rows [first, end).
struct RowBlock {
  const Offset* offsets;
  Offset prefetch_end;  // rows that end after this position do not look ahead
  Offset first;
  Offset end;
  bool streams = false;  // whether the output should bypass the caches
  Offset chain = longest_chain;
  bool is_scattered = false;
  bool reads_far = false;  // whether the dense rows outgrow the shared caches
};

/// Where a part starts, so that all have about the same entries + rows.
Offset first_row(const RowGroups& groups, int parts, int part);

/// Runs `body` on blocks that cover the rows, in an order that suits the caches. They are short if
/// it makes several `passes` over each.
void for_row_blocks(const Context& ctx, const char* label, const RowPlan& plan, Offset width,
                    Offset passes, RowAccess access, FunctionRef<const RowBlock&> body);

}  // namespace spadix::detail
