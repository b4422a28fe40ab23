// On a CPU: the sums of row_schedule.hpp, but over the entries of each column. Threads share out
// the rows, and each adds into all the columns of a private copy. The copies then meet in a fixed
// order. A thread walks its rows as they are stored, or in panels by column, with the same result.
#pragma once

#include <cstring>
#include <spadix/backends/cpu/carry.hpp>
#include <spadix/backends/cpu/column_panels.hpp>
#include <spadix/backends/cpu/column_tiles.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/primitives/factors.hpp>
#include <spadix/backends/primitives/loops.hpp>

namespace spadix::detail {

/// For a pattern of rows x cols: whether the copies stay near the cores and cost little to add up,
/// while a walk by columns would keep missing the caches, for the dense rows or for the values.
inline bool suits_column_sums(const Context& ctx, Offset rows, Offset cols, Offset entries,
                              Offset width, Offset scalar_bytes) {
  const Offset cached = core_cache_bytes / scalar_bytes;
  if (ctx.schedule() != Schedule::tiles || entries < rows || entries < 4 * cols * ctx.threads()) {
    return false;
  }
  const Offset room = cached / std::max<Offset>(cols, 1);
  // Where a sum is one short vector, the values are what a walk by columns would wait for.
  const bool is_narrow = width > 1 && width * scalar_bytes <= cache_line / 2 && width <= 2 * room;
  if (is_narrow && entries > cached && entries >= 8 * cols * ctx.threads()) return true;
  return rows >= 3 * cols && width <= 8 * room && rows * width + entries > 4 * cached;
}

/// A shorter sum costs less to load and store than an entry's value costs to find.
inline constexpr Offset least_panel_bytes = 4 * cache_line;

/// A tile that has in registers the one dense row that all the entries of a sparse row read.
template <class Tile>
struct HoldingTile {
  using Sum = typename Tile::Sum;

  const Tile& tile;
  Sum held;

  template <class Factor>
  [[gnu::always_inline]] void add_scaled(Sum& sum, Factor factor,
                                         typename Tile::Row /*row*/) const {
    tile.add_scaled(sum, factor, held);
  }
};

/// One vector for fewer columns than it has lanes. The copies have room for it, and the dense rows
/// are read and written by element.
template <class Width, class Scalar, int lanes>
struct PaddedTile : RegisterTile<Width, Scalar, lanes, 1> {
  using Sum = typename RegisterTile<Width, Scalar, lanes, 1>::Sum;

  [[gnu::always_inline]] Sum load(StridedRow<const Scalar> row) const {
    const Offset last = this->width - 1;
    return {{make_vector<Scalar, lanes>(
        [&](int k) { return row.data[k <= lanes / 2 || k < last ? k : last]; })}};
  }
  [[gnu::always_inline]] void blend(StridedRow<Scalar> row, Scalar alpha, const Sum& sum,
                                    Scalar beta) const {
    blend_each(row, alpha, reinterpret_cast<const Scalar*>(&sum), beta, this->width);
  }
};

/// Calls `body` with the smallest such tile for `width` columns, which are 2 to `lanes`.
template <class Width, class Scalar, int lanes, class Body>
void with_padded_tile(Offset width, const Body& body) {
  if constexpr (lanes > 2) {
    if (width <= lanes / 2) return with_padded_tile<Width, Scalar, lanes / 2>(width, body);
  }
  body(PaddedTile<Width, Scalar, lanes>{{width}});
}

/// A thread's sums: one for each column, and a carry for each long one.
template <class Sum>
struct OwnSums {
  Sum* sums;
  Carry<Sum>* carries;
  const LongColumns::Break* next;

  /// Moves a full chain into its carry.
  [[gnu::always_inline]] void carry_on(Index column) {
    carries[next->slot].add(sums[column]);
    sums[column] = {};
    carries[(++next)->slot].prefetch();
  }
};

template <class Tile, class Kernel>
[[gnu::always_inline]] inline void scatter_block(const Kernel& shared, const RowPlan& plan,
                                                 RowBlock block, Tile tile,
                                                 Strided<const typename Kernel::Scalar> x,
                                                 OwnSums<typename Tile::Sum> own) {
  const Kernel kernel = shared;
  const Index* columns = plan.columns.get();
  for (Offset row = block.first; row < block.end; ++row) {
    const Offset end = block.offsets[row + 1];
    const HoldingTile<Tile> holding{tile, tile.load(x.row(row))};
    for (Offset p = block.offsets[row];;) {
      const Offset stop = drifts<typename Kernel::Scalar> ? std::min(end, own.next->position) : end;
      if constexpr (sizeof(typename Tile::Sum) > cache_line) {
        for (; p < stop && end <= block.prefetch_end; ++p) {
          tile.prefetch(own.sums[columns[p + prefetch_distance]]);
          kernel.add_entry(holding, own.sums[columns[p]], p, row);
        }
      }
      for (; p < stop; ++p) kernel.add_entry(holding, own.sums[columns[p]], p, row);
      if (stop == end) break;
      if constexpr (drifts<typename Kernel::Scalar>) own.carry_on(columns[p]);
    }
  }
}

template <class Tile, class Kernel>
[[gnu::always_inline]] inline void gather_panel(const Kernel& shared, const ColumnPanels& panels,
                                                ColumnPanels::Panel panel, Tile tile,
                                                OwnSums<typename Tile::Sum>& own) {
  using Scalar = typename Kernel::Scalar;
  const Kernel kernel = shared;
  const ColumnPanels::Entry* entries = panels.entries();
  Offset p = panel.begin;
  for (const auto* run = panel.first_run; run != panel.end_run; ++run) {
    auto& stored = own.sums[run->column];
    tile.prefetch(own.sums[run[ColumnPanels::runs_ahead].column]);
    for (const Offset end = p + run->length;;) {
      const Offset stop = drifts<Scalar> ? std::min(end, own.next->position) : end;
      typename Tile::Sum sum;
      SPADIX_UNROLL
      for (int v = 0; v < Tile::vector_count; ++v) sum.part[v] = stored.part[v];
      for (; p < stop; ++p) {
        const ColumnPanels::Entry ahead = entries[p + prefetch_distance];
        kernel.look_ahead(tile, ahead.position, ahead.row);
        kernel.add_entry(tile, sum, entries[p].position, entries[p].row);
      }
      SPADIX_UNROLL
      for (int v = 0; v < Tile::vector_count; ++v) stored.part[v] = sum.part[v];
      if (stop == end) break;
      if constexpr (drifts<Scalar>) own.carry_on(run->column);
    }
  }
}

/// What `sum_columns` keeps with a pattern. `panels` may be null, and changes no result.
struct ColumnPlan {
  const RowPlan& rows;
  const LongColumns& long_columns;
  const ColumnPanels* panels;
  Offset cols;
};

/// Memory for each thread's sums and carries, on cache lines of its own.
class ColumnCopies {
 public:
  ColumnCopies(const Context& ctx, const char* label, const ColumnPlan& plan, Offset sum_bytes)
      : sums_bytes_(ceil_div(plan.cols * sum_bytes, cache_line) * cache_line),
        part_bytes_(sums_bytes_ +
                    ceil_div(2 * sum_bytes * plan.long_columns.count(), cache_line) * cache_line),
        memory_(ctx.scratch(label, ctx.threads() * part_bytes_ + cache_line)),
        start_(memory_.get() + cache_line -
               reinterpret_cast<std::intptr_t>(memory_.get()) % cache_line) {}

  void clear(int part) const { std::memset(start_ + part * part_bytes_, 0, part_bytes_); }
  template <class Sum>
  Sum* sums(int part) const {
    return reinterpret_cast<Sum*>(start_ + part * part_bytes_);
  }
  template <class Sum>
  Carry<Sum>* carries(int part) const {
    return reinterpret_cast<Carry<Sum>*>(start_ + part * part_bytes_ + sums_bytes_);
  }

 private:
  Offset sums_bytes_;
  Offset part_bytes_;
  Buffer<char> memory_;
  char* start_;
};

/// Adds one thread's rows into its copy.
template <class Tile, class Kernel>
void sum_part(const Kernel& kernel, const ColumnPlan& plan, const ColumnCopies& copies, int part,
              RowBlock block, Tile tile, Strided<const typename Kernel::Scalar> x) {
  using Sum = typename Tile::Sum;
  using Width = typename Tile::Width;
  constexpr bool is_wide = sizeof(Sum) >= least_panel_bytes;
  const bool by_panels = is_wide && plan.panels != nullptr;
  const LongColumns& long_columns = by_panels ? plan.panels->long_columns() : plan.long_columns;
  OwnSums<Sum> own{copies.sums<Sum>(part), copies.carries<Sum>(part),
                   long_columns.first_break(block.offsets[block.first])};
  if (!by_panels) {
    Width::run([&] { scatter_block(kernel, plan.rows, block, tile, x, own); });
  } else if constexpr (is_wide) {
    for (const auto& panel : plan.panels->of_part(part)) {
      const Kernel from_panel = kernel.from_entry(panel.begin, panel.row);
      Width::run([&] { gather_panel(from_panel, *plan.panels, panel, tile, own); });
    }
  }
  if constexpr (drifts<typename Kernel::Scalar>) {
    Width::run([&] {
      for (Index slot = 0; slot < long_columns.count(); ++slot) {
        own.carries[slot].add_to(own.sums[long_columns.columns[slot]]);
      }
    });
  }
}

/// Finishes row j of the kernel with the sum over the entries at (i, j). The kernel's `add_entry`
/// takes i as a fourth argument, and reads row i of `x`. Its `from_entry(p, i)` counts positions
/// from p and those rows from i.
template <template <class, class> class TilesOf = SumTiles, class Kernel>
void sum_columns(const Context& ctx, const char* label, const ColumnPlan& plan, Offset width,
                 Strided<const typename Kernel::Scalar> x, const Kernel& kernel) {
  using Scalar = typename Kernel::Scalar;
  const int parts = ctx.threads();
  const auto sum_tile = [&](auto tile, Offset first) {
    using Width = typename decltype(tile)::Width;
    using Sum = typename decltype(tile)::Sum;
    const Kernel own = kernel.from_column(first);
    const ColumnCopies copies(ctx, label, plan, sizeof(Sum));
    const bool prefetching = plan.cols * Offset{sizeof(Sum)} > core_cache_bytes;
    for_parts(ctx, label, parts, [&](int part) {
      copies.clear(part);
      const RowBlock block{
          plan.rows.offsets.get(), prefetching ? plan.rows.entries - prefetch_distance : -1,
          first_row(plan.rows, parts, part), first_row(plan.rows, parts, part + 1)};
      sum_part(own, plan, copies, part, block, tile, x.from_column(first));
    });
    for_ranges(ctx, label, plan.cols, parts * tile.width, [&](Offset begin, Offset end) {
      Width::run([&] {
        for (Offset j = begin; j < end; ++j) {
          Sum& sum = copies.sums<Sum>(0)[j];
          for (int part = 1; part < parts; ++part) sum += copies.sums<Sum>(part)[j];
          own.finish_row(tile, sum, j);
        }
      });
    });
  };
  with_width_for(ctx, width * Offset{sizeof(Scalar)}, [&](auto vectors) {
    using Width = decltype(vectors);
    using Tiles = TilesOf<Width, Scalar>;
    constexpr bool pads = std::is_same_v<FactorOf<Kernel>, Scalar>;
    if constexpr (pads && Width::bytes <= 32 && Tiles::lanes > 2) {
      if (width > 1 && width < Tiles::lanes) {
        return with_padded_tile<Width, Scalar, Tiles::lanes>(width,
                                                             [&](auto tile) { sum_tile(tile, 0); });
      }
    }
    Tiles(width, true).for_each([&](auto tile, Offset first) {
      using Tile = decltype(tile);
      if constexpr (is_sum_tile<Tile> && (!pads || Tile::fills_vectors || Tile::lane_count == 1))
        sum_tile(tile, first);
    });
  });
}

}  // namespace spadix::detail
