#include <algorithm>
#include <array>
#include <numeric>
#include <spadix/backends/cpu/hot_columns.hpp>
#include <spadix/backends/primitives/host_loops.hpp>
#include <spadix/backends/primitives/row_plan.hpp>

namespace spadix::detail {

bool reads_far(const RowGroups& groups, Offset cols, Offset scalar_bytes) {
  constexpr Offset stretches = 4;
  constexpr Offset stretch = 4096;
  if (cols * scalar_bytes <= 8 * core_cache_bytes || groups.entries < stretches * stretch)
    return false;
  std::array<Index, 2048> lines{};
  Offset misses = 0;
  for (Offset k = 0; k < stretches; ++k) {
    const Index* columns =
        groups.columns.get() + (groups.entries - stretch) / (2 * stretches) * (2 * k + 1);
    for (Offset p = 0; p < stretch; ++p) {
      const auto line = static_cast<Index>(columns[p] * scalar_bytes / cache_line);
      Index& slot = lines[line % lines.size()];
      misses += slot != line ? 1 : 0;
      slot = line;
    }
  }
  return 3 * misses > 2 * stretches * stretch;
}

HotColumns::HotColumns(char* memory, Offset its_cols)
    : cols(its_cols),
      room(memory + cols * Offset{sizeof(Index)} + cols % 2 * Offset{sizeof(Index)}),
      places(reinterpret_cast<Index*>(memory)),
      columns(reinterpret_cast<Index*>(room + cols * Offset{sizeof(double)})) {}

Offset HotColumns::bytes(Offset cols, Offset entries) {
  return cols * Offset{sizeof(double)} + (cols + 1 + entries) * Offset{sizeof(Index)};
}

void HotColumns::renumber(const Context& ctx, const RowGroups& groups) const {
  // A sample tells the classes, each read about twice as often as the next. They keep their order
  // within, so that the copy writes a few streams.
  static constexpr int classes = 16;
  const Index* given = groups.columns.get();
  const Offset step = std::max<Offset>(1, groups.entries / (4 * cols));
  for_parts(ctx, "spadix::spmm::hot_columns", 1, [&](int) {
    std::fill_n(places, cols, 0);
    for (Offset p = 0; p < groups.entries; p += step)
      places[given[p]] = std::min(places[given[p]] + 1, (1 << classes) - 2);
    const auto class_of = [](Index count) { return __builtin_clz(count + 1) - (32 - classes); };
    std::array<Index, classes + 1> next{};
    for (Offset j = 0; j < cols; ++j) ++next[class_of(places[j]) + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (Offset j = 0; j < cols; ++j) places[j] = next[class_of(places[j])]++;
  });
  for_ranges(ctx, "spadix::spmm::hot_columns", groups.entries, 4, [&](Offset begin, Offset end) {
    for (Offset p = begin; p < end; ++p) columns[p] = places[given[p]];
  });
}

template <class Scalar>
void HotColumns::copy(const Context& ctx, const Scalar* x) const {
  auto* target = reinterpret_cast<Scalar*>(room);
  for_ranges(ctx, "spadix::spmm::hot_elements", cols, 1, [&](Offset begin, Offset end) {
    for (Offset j = begin; j < end; ++j) target[places[j]] = x[j];
  });
}
template void HotColumns::copy(const Context&, const float*) const;
template void HotColumns::copy(const Context&, const double*) const;

}  // namespace spadix::detail
