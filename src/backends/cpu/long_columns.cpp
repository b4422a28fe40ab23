#include <algorithm>
#include <spadix/backends/cpu/long_columns.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/primitives/chains.hpp>
#include <spadix/backends/primitives/loops.hpp>

namespace spadix::detail {

LongColumns::LongColumns(const Context& ctx, const RowGroups& groups, Offset cols) {
  std::vector<Index> chains(cols);
  std::vector<Index> slots(cols, -1);
  // A kernel may not throw, so all that it could need is allocated first.
  const Break last = breaks.back();
  breaks.clear();
  breaks.reserve(groups.entries / longest_chain + 1);
  columns.reserve(std::min(cols, groups.entries / longest_chain));
  for_parts(ctx, "spadix::pattern::long_columns", 1, [&](int) {
    const auto start = [&](int part) {
      return groups.offsets.get()[first_row(groups, ctx.threads(), part)];
    };
    for (int part = 0; part < ctx.threads(); ++part) {
      std::fill(chains.begin(), chains.end(), 0);
      for (Offset p = start(part), end = start(part + 1); p < end; ++p) {
        const Index j = groups.columns.get()[p];
        if (++chains[j] <= longest_chain) continue;
        chains[j] = 1;
        if (slots[j] < 0) {
          slots[j] = count();
          columns.push_back(j);
        }
        breaks.push_back({p, slots[j]});
      }
    }
  });
  breaks.push_back(last);
}

const LongColumns::Break* LongColumns::first_break(Offset position) const {
  return &*std::partition_point(breaks.begin(), breaks.end(),
                                [&](const Break& b) { return b.position < position; });
}

}  // namespace spadix::detail
