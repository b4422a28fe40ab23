#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/primitives/search.hpp>
#include <spadix/backends/runtime/vector_width.hpp>

namespace spadix::detail {
namespace {

constexpr Offset row_load = 2;  // in entries
constexpr Offset far_bytes = Offset{24} << 20;

struct ReachesLoad {
  const Offset* offsets;
  Offset load;

  KOKKOS_FUNCTION bool operator()(Offset row) const {
    return offsets[row] + row * row_load >= load;
  }
};

Offset load_of(const RowGroups& groups) { return groups.entries + groups.rows * row_load; }

/// A mesh's rows form layers of `reach` rows, and each layer reads the dense rows of three. If
/// those outgrow the caches, the layers are cut into strips, and one strip is walked through all
/// layers.
Offset count_strips(const RowPlan& plan, Offset row_bytes) {
  constexpr Offset strip_bytes = 4 * core_cache_bytes;
  if (plan.rows < 4 * plan.reach) return 1;
  return std::max<Offset>(1, plan.reach * std::min(row_bytes, strip_bytes / 64) / strip_bytes);
}

bool repays_prefetching(Offset read_bytes, Offset row_bytes) {
  // Short rows leave so few instructions between loads that the core overlaps them itself, unless
  // they come from far away. Long ones gain as soon as they miss the first cache.
  if (row_bytes == 0) return read_bytes > core_cache_bytes;
  if (row_bytes <= cache_line) return read_bytes > 24 * core_cache_bytes;
  return read_bytes > (row_bytes < 4 * cache_line ? core_cache_bytes : core_cache_bytes / 4);
}

}  // namespace

Offset first_row(const RowGroups& groups, int parts, int part) {
  if (part == 0 || part == parts) return part == 0 ? 0 : groups.rows;
  return bisect(groups.rows,
                ReachesLoad{groups.offsets.get(), part_start(load_of(groups), parts, part)});
}

void for_row_blocks(const Context& ctx, const char* label, const RowPlan& plan, Offset width,
                    Offset passes, RowAccess access, FunctionRef<const RowBlock&> body) {
  const Offset block_rows = passes == 1 ? plan.rows : 8;
  const bool prefetching =
      plan.is_scattered && width > 1 && repays_prefetching(access.read_bytes, access.row_bytes);
  const Offset prefetch_end = prefetching ? plan.entries - prefetch_distance : -1;
  // An output that the shared caches cannot keep need not be read before it is written.
  const bool streams = passes == 1 && access.replaced_bytes > (Offset{1} << 24) &&
                       access.replaced_bytes > (Offset{1} << 21) * ctx.threads();
  const auto walk = [&](Offset first, Offset end) {
    for (Offset row = first; row < end; row += block_rows) {
      body({plan.offsets.get(), prefetch_end, row, std::min(row + block_rows, end), streams,
            plan.chain, plan.is_scattered, access.read_bytes > far_bytes});
    }
  };

  int parts = count_parts(ctx, load_of(plan) * (width + 2));
  const Offset strips = count_strips(plan, access.row_bytes);
  if (strips > 1) {
    // A part also reads the layer before it and the one after, so it should have many.
    const Offset each = std::max<Offset>(1, plan.rows / (16 * plan.reach) / ctx.threads());
    parts = static_cast<int>(std::min<Offset>(parts, each * ctx.threads()));
  }
  for_parts(ctx, label, parts, [&](int part) {
    const Offset first = first_row(plan, parts, part);
    const Offset end = first_row(plan, parts, part + 1);
    const Offset layer_rows = strips > 1 ? plan.reach : end - first;
    for (Offset strip = 0; strip < strips; ++strip) {
      for (Offset layer = first; layer < end; layer += layer_rows) {
        walk(layer + part_start(layer_rows, strips, strip),
             std::min(end, layer + part_start(layer_rows, strips, strip + 1)));
      }
    }
    if (streams) finish_streams();
  });
}

}  // namespace spadix::detail
