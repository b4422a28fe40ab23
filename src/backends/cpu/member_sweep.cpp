#include <array>
#include <spadix/backends/cpu/lane_sweep.hpp>
#include <spadix/backends/cpu/member_tiles.hpp>
#include <spadix/backends/cpu/tile_sweep.hpp>
#include <spadix/backends/primitives/host_loops.hpp>

namespace spadix::detail {
namespace {

/// With more members at once, x would outgrow the caches sooner, and fewer threads have work.
constexpr int most_lane_bytes = 32;

Offset members_at_once(const Context& ctx, Offset width, Offset scalar_bytes) {
  return width > 1 ? 1 : std::min(ctx.vector_bytes(), most_lane_bytes) / scalar_bytes;
}

/// A group of members with one column, or a cut of its entries.
template <class Scalar>
void sweep_lanes(const Context& ctx, const MemberSweep<Scalar>& job, Offset group, Offset cut,
                 Offset cuts, const SweepMemory<Scalar>& memory) {
  Offset begin = part_start(job.entries, cuts, cut);
  Offset end = part_start(job.entries, cuts, cut + 1);
  Offset first = 0;
  Offset last = job.rows;
  if (const Offset* offsets = job.offsets) {
    if (cut > 0) first = std::lower_bound(offsets, offsets + job.rows, begin) - offsets;
    if (cut + 1 < cuts) last = std::lower_bound(offsets, offsets + job.rows, end) - offsets;
    begin = offsets[first];
    end = offsets[last];
  }
  with_width_for(ctx, most_lane_bytes, [&](auto vectors) {
    if constexpr (decltype(vectors)::bytes <= most_lane_bytes)
      LaneSweep<decltype(vectors), Scalar>(job, group, memory).run(begin, end, first, last);
  });
}

template <int count, class Scalar, class Tile>
void sweep_tile(const MemberSweep<Scalar>& job, Offset member, Tile tile,
                const SweepMemory<Scalar>& memory) {
  const Strided<Scalar> sums =
      job.adds_members ? Strided<Scalar>{memory.sums, job.width, 1} : job.y.member(member);
  Tile::Width::run([&] {
    ChainedRows<Scalar> chained(*job.long_rows, sums, job.width, memory.carries);
    TileSweep<Tile, Scalar, count>(job, member, sums, tile).run(job.entries, job.rows, chained);
    chained.finish(job.rows);
    const Offset numbers = job.adds_members ? job.rows * job.width : 0;
    for (Offset k = 0; k < numbers; ++k) memory.totals[k] += sums.data[k];
  });
}

/// The members [first, end), with wider rows.
template <class Scalar>
void sweep_tiles(const Context& ctx, const MemberSweep<Scalar>& job, Offset first, Offset end,
                 const SweepMemory<Scalar>& memory) {
  const bool share_rows = job.adds_members && job.u.member_stride == 0;
  with_member_tile<Scalar>(ctx, job.width, [&](auto tile) {
    for (; share_rows && first + tiled_members <= end; first += tiled_members)
      sweep_tile<tiled_members>(job, first, tile, memory);
    for (; first < end; ++first) sweep_tile<1>(job, first, tile, memory);
  });
}

}  // namespace

bool suits_sweep(const Context& ctx, const SweepShape& shape, ScalarType type) {
  if (ctx.schedule() != Schedule::tiles || 2 * shape.entries < shape.rows + shape.cols)
    return false;
  const Offset at_once = members_at_once(ctx, shape.width, size_of(type));
  const Offset groups = ceil_div(shape.members, at_once);
  const Offset threads =
      std::min(ctx.threads(), count_parts(ctx, shape.members * shape.entries * shape.width));
  // The lanes save enough to leave some threads idle.
  if (shape.width == 1) return 2 * shape.members >= at_once && 4 * groups >= threads;
  return fits_member_tile(ctx, type, shape.width) &&
         4 * groups >= 3 * ceil_div(groups, threads) * threads;
}

template <class Scalar>
void MemberSweep<Scalar>::run(const Context& ctx, const char* label) const {
  const bool has_sums = y.first.data != nullptr;
  const Offset at_once = members_at_once(ctx, width, sizeof(Scalar));
  const Offset groups = ceil_div(members, at_once);
  const Offset threads = std::min(ctx.threads(), count_parts(ctx, members * entries * width));
  // A few groups are cut too, if their rows allow and that repays a second copy of x.
  const bool can_cut = width == 1 && (offsets != nullptr || !has_sums);
  const Offset cuts = can_cut ? std::clamp<Offset>(entries / (rows + cols), 1,
                                                   std::max<Offset>(1, threads / groups))
                              : 1;
  const auto parts = static_cast<int>(std::min(threads, groups * cuts));

  const Offset numbers = at_once * width;
  const auto padded = [](Offset count) { return ceil_div(count, cache_line) * cache_line; };
  const Offset x_size = width == 1 ? padded(cols * numbers) : 0;
  const Offset u_size = width == 1 && dots.data != nullptr ? padded(rows * numbers) : 0;
  const Offset sums_size = has_sums && (width == 1 || adds_members) ? padded(rows * numbers) : 0;
  const Offset carries_size = long_rows != nullptr ? padded(long_rows->count() * numbers) : 0;
  const Offset totals_size = adds_members ? padded(rows * width) : 0;
  const Offset bytes = (x_size + u_size + sums_size) * Offset{sizeof(Scalar)} +
                       (carries_size + totals_size) * Offset{sizeof(double)};
  const Buffer<char> all = ctx.scratch(label, parts * bytes);
  const auto memory_of = [&](int part) {
    auto* own = reinterpret_cast<Scalar*>(all.get() + part * bytes);
    auto* wide = reinterpret_cast<double*>(own + x_size + u_size + sums_size);
    return SweepMemory<Scalar>{own, own + x_size, own + x_size + u_size, wide, wide + carries_size};
  };

  for_parts(ctx, label, parts, [&](int part) {
    const SweepMemory<Scalar> memory = memory_of(part);
    std::fill_n(memory.totals, totals_size, 0);
    const Offset first = part_start(groups * cuts, parts, part);
    const Offset end = part_start(groups * cuts, parts, part + 1);
    if (width > 1) return sweep_tiles(ctx, *this, first, end, memory);
    for (Offset k = first; k < end; ++k) sweep_lanes(ctx, *this, k / cuts, k % cuts, cuts, memory);
  });
  if (!adds_members) return;
  for_ranges(ctx, label, rows, width * parts, [&](Offset first, Offset last) {
    double* totals = memory_of(0).totals;
    for (int part = 1; part < parts; ++part) {
      const double* other = memory_of(part).totals;
      for (Offset k = first * width; k < last * width; ++k) totals[k] += other[k];
    }
    for (Offset i = first; i < last; ++i) {
      for (Offset j = 0; j < width; ++j)
        blend(y.first(i, j), alpha, static_cast<Scalar>(totals[i * width + j]), beta);
    }
  });
}
template struct MemberSweep<float>;
template struct MemberSweep<double>;

LongColumns long_rows_of_sweep(const Context& ctx, const Buffer<Index>& row_of, Offset entries,
                               Offset rows) {
  // As the columns of a single row, which no two threads share.
  const auto bounds = std::make_shared<std::array<Offset, 2>>(std::array<Offset, 2>{0, entries});
  return {ctx, {1, entries, {bounds, bounds->data()}, row_of, nullptr}, rows};
}

}  // namespace spadix::detail
