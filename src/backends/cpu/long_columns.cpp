#include <algorithm>
#include <spadix/backends/cpu/long_columns.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/primitives/chains.hpp>
#include <spadix/backends/primitives/loops.hpp>

namespace spadix::detail {

LongColumns::LongColumns(const Context& ctx, const RowGroups& groups, Offset cols) {
  const int parts = ctx.threads();
  const Offset stride = ceil_div(cols, cache_line) * cache_line;
  // A kernel may not throw, so all that it could need is allocated first.
  std::vector<std::uint8_t> chains(parts * stride);
  std::vector<Break> found(groups.entries / longest_chain);
  std::vector<std::pair<Break*, Break*>> ranges(parts);
  static_assert(longest_chain < 255);
  for_parts(ctx, "spadix::pattern::long_columns", parts, [&](int part) {
    const Index* stored = groups.columns.get();
    const Offset begin = groups.offsets.get()[first_row(groups, parts, part)];
    const Offset end = groups.offsets.get()[first_row(groups, parts, part + 1)];
    std::uint8_t* own = chains.data() + part * stride;
    Break* first = found.data() + begin / longest_chain;
    Break* next = first;
    for (Offset p = begin; p < end; ++p) {
      const Index j = stored[p];
      if (++own[j] <= longest_chain) continue;
      own[j] = 1;
      *next++ = {p, j};  // the column stands in for its slot
    }
    ranges[part] = {first, next};
  });

  const Break last = breaks.back();
  breaks.clear();
  std::vector<Index> slots(cols, -1);
  for (const auto& [first, end] : ranges) {
    for (const Break* b = first; b != end; ++b) {
      if (slots[b->slot] < 0) {
        slots[b->slot] = count();
        columns.push_back(b->slot);
      }
      breaks.push_back({b->position, slots[b->slot]});
    }
  }
  breaks.push_back(last);
}

const LongColumns::Break* LongColumns::first_break(Offset position) const {
  return &*std::partition_point(breaks.begin(), breaks.end(),
                                [&](const Break& b) { return b.position < position; });
}

}  // namespace spadix::detail
