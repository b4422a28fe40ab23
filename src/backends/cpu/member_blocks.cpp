#include <algorithm>
#include <spadix/backends/cpu/member_blocks.hpp>
#include <spadix/backends/primitives/host_loops.hpp>

namespace spadix::detail {

MemberBlocks::MemberBlocks(const Context& ctx, const RowPlan& plan, Offset members, Offset work,
                           bool is_buffered)
    : ctx_(ctx), plan_(plan), members_(members) {
  const Offset load = members * (plan.entries + 2 * plan.rows);
  parts_ = count_parts(ctx, load * (work + 2));
  if (!is_buffered) return;
  // The buffers together follow the entries, however long a row is.
  room_ = std::clamp<Offset>(plan.entries, 1, std::max(plan.longest, 2 * RowPlan::piece));
  parts_ = static_cast<int>(std::clamp<Offset>(load / room_, 1, parts_));
}

void MemberBlocks::run(const char* label, RowAccess access,
                       FunctionRef<const MemberBlock&> body) const {
  // Each member is cut into as many slices as there are parts, and each part takes `members_`.
  for_parts(ctx_, label, parts_, [&](int part) {
    for (Offset slice = part * members_, end = slice + members_; slice < end;) {
      const auto first = static_cast<int>(slice % parts_);
      const auto last = static_cast<int>(std::min<Offset>(parts_, first + end - slice));
      walk({{nullptr, -1, first_row(plan_, parts_, first), first_row(plan_, parts_, last)},
            slice / parts_,
            part},
           access, body);
      slice += last - first;
    }
  });
}

void MemberBlocks::walk(MemberBlock rows, RowAccess access,
                        FunctionRef<const MemberBlock&> body) const {
  const Offset* offsets = plan_.offsets.get();
  rows.offsets = offsets;
  rows.chain = plan_.chain;
  rows.is_scattered = plan_.is_scattered;
  // A member's dense rows are in no cache when its turn comes.
  const bool prefetching = plan_.is_scattered && access.row_bytes >= cache_line / 2 &&
                           access.read_bytes > core_cache_bytes;
  rows.prefetch_end = prefetching ? plan_.entries - prefetch_distance : -1;
  for (const Offset end = rows.end; rows.first < end; rows.first = rows.end) {
    if (room_ > 0) {
      const Offset most = offsets[rows.first] + room_;
      rows.end = std::upper_bound(offsets + rows.first, offsets + end + 1, most) - offsets - 1;
    }
    body(rows);
  }
}

}  // namespace spadix::detail
