#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/primitives/search.hpp>
#include <spadix/backends/runtime/vector_width.hpp>

namespace spadix::detail {
namespace {

constexpr Offset row_load = 2;  // in entries

struct ReachesLoad {
  const Offset* offsets;
  Offset load;

  KOKKOS_FUNCTION bool operator()(Offset row) const {
    return offsets[row] + row * row_load >= load;
  }
};

Offset load_of(const RowGroups& groups) { return groups.entries + groups.rows * row_load; }

}  // namespace

Offset first_row(const RowGroups& groups, int parts, int part) {
  if (part == 0 || part == parts) return part == 0 ? 0 : groups.rows;
  return bisect(groups.rows,
                ReachesLoad{groups.offsets.get(), part_start(load_of(groups), parts, part)});
}

void for_row_blocks(const Context& ctx, const char* label, const RowPlan& plan, Offset width,
                    Offset passes, RowAccess access, FunctionRef<const RowBlock&> body) {
  const Offset block_rows = passes == 1 ? plan.rows : 8;
  // A single column leaves so few instructions between loads that the core overlaps them itself.
  const bool prefetching = plan.is_scattered && width > 1 && access.read_bytes > core_cache_bytes;
  const Offset prefetch_end = prefetching ? plan.entries - prefetch_distance : -1;
  // An output that the shared caches cannot keep need not be read before it is written.
  const bool streams = passes == 1 && access.replaced_bytes > (Offset{1} << 24) &&
                       access.replaced_bytes > (Offset{1} << 21) * ctx.threads();

  const int parts = count_parts(ctx, load_of(plan) * (width + 2));
  for_parts(ctx, label, parts, [&](int part) {
    const Offset end = first_row(plan, parts, part + 1);
    for (Offset row = first_row(plan, parts, part); row < end; row += block_rows) {
      body({plan.offsets.get(), prefetch_end, row, std::min(row + block_rows, end), streams,
            plan.chain});
    }
    if (streams) finish_streams();
  });
}

}  // namespace spadix::detail
