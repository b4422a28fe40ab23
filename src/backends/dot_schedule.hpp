// One dot product of two dense rows for each entry. Entries are independent, so every schedule
// splits them evenly, whatever the lengths of their rows. A kernel provides:
//
//   using Scalar = ...;
//   StridedRow<const Scalar> left(Offset entry) const;
//   StridedRow<const Scalar> right(Offset entry) const;
//   void finish_entry(Offset entry, Scalar dot) const;
#pragma once

#include <spadix/backends/loops.hpp>
#include <spadix/backends/simd.hpp>
#include <spadix/backends/strided.hpp>
#include <spadix/backends/teams.hpp>

namespace spadix::detail {

/// On a CPU: `batch` entries at once, which gives the multiply-adds independent chains. With
/// `same_left` the entries lie in one row, and share its loads.
template <int lanes, int batch, bool same_left, class Kernel>
[[gnu::always_inline]] inline void dot_batch(const Kernel& kernel, Offset entry, Offset width) {
  using Scalar = typename Kernel::Scalar;
  StridedRow<const Scalar> left[batch];
  StridedRow<const Scalar> right[batch];
  Vector<Scalar, lanes> sum[batch] = {};
  SPADIX_UNROLL
  for (int k = 0; k < batch; ++k) {
    left[k] = kernel.left(same_left ? entry : entry + k);
    right[k] = kernel.right(entry + k);
  }
  const auto load = [](StridedRow<const Scalar> row, Offset j) {
    return load_vector<lanes>(lanes == 1 ? &row[j] : row.data + j);
  };
  Offset j = 0;
  for (; j + lanes <= width; j += lanes) {
    SPADIX_UNROLL
    for (int k = 0; k < batch; ++k) sum[k] += load(left[k], j) * load(right[k], j);
  }
  Scalar dot[batch];
  sum_lanes<lanes, batch>(sum, dot);
  if constexpr (lanes > 1) {
    for (; j < width; ++j) {
      SPADIX_UNROLL
      for (int k = 0; k < batch; ++k) dot[k] += left[k].data[j] * right[k].data[j];
    }
  }
  SPADIX_UNROLL
  for (int k = 0; k < batch; ++k) kernel.finish_entry(entry + k, dot[k]);
}

inline constexpr int dot_batch_size = 4;

template <int lanes, class Kernel>
[[gnu::noinline]] void dot_range(const Kernel& shared, Offset begin, Offset end, Offset width) {
  const Kernel kernel = shared;  // a local copy cannot alias the output, and stays in registers
  Offset entry = begin;
  for (; entry + dot_batch_size <= end; entry += dot_batch_size) {
    bool same_left = true;
    SPADIX_UNROLL
    for (int k = 1; k < dot_batch_size; ++k) {
      same_left &= kernel.left(entry + k).data == kernel.left(entry).data;
    }
    if (same_left) {
      dot_batch<lanes, dot_batch_size, true>(kernel, entry, width);
    } else {
      dot_batch<lanes, dot_batch_size, false>(kernel, entry, width);
    }
  }
  for (; entry < end; ++entry) dot_batch<lanes, 1, true>(kernel, entry, width);
}

/// Picks the widest vector that `width` fills.
template <int lanes, class Kernel>
void dot_range_of_width(const Kernel& kernel, Offset begin, Offset end, Offset width) {
  if constexpr (lanes > 1) {
    if (width < lanes) return dot_range_of_width<lanes / 2>(kernel, begin, end, width);
  }
  dot_range<lanes>(kernel, begin, end, width);
}

/// On a GPU: a group of lanes takes an entry, with the lanes across the columns.
template <class Kernel>
struct DotTeams {
  using Scalar = typename Kernel::Scalar;
  static constexpr int threads = 256;
  static constexpr int entries_per_team = 256;

  Kernel kernel;
  Offset entries;
  Offset width;
  int lanes;

  template <class Member>
  KOKKOS_FUNCTION void operator()(const Member& member) const {
    Kokkos::parallel_for(Kokkos::TeamThreadRange(member, int{entries_per_team}), [&](int slot) {
      const Offset entry = Offset{member.league_rank()} * entries_per_team + slot;
      if (entry >= entries) return;
      const auto left = kernel.left(entry);
      const auto right = kernel.right(entry);
      Scalar dot = 0;
      Kokkos::parallel_reduce(
          Kokkos::ThreadVectorRange(member, lanes),
          [&](int lane, Scalar& partial) {
            for (Offset j = lane; j < width; j += lanes) partial += left[j] * right[j];
          },
          dot);
      Kokkos::single(Kokkos::PerThread(member), [&] { kernel.finish_entry(entry, dot); });
    });
  }
};

/// `unit_stride` says whether both of the kernel's rows are contiguous.
template <class Kernel>
void dot_entries(const Context& ctx, const char* label, Offset entries, Offset width,
                 bool unit_stride, const Kernel& kernel) {
  if (ctx.schedule() == Schedule::teams) {
    using Teams = DotTeams<Kernel>;
    const int lanes = lanes_for(std::max(std::min<Offset>(width, 8), width / 4));
    for_teams<Teams::threads>(ctx, label, ceil_div(entries, Teams::entries_per_team), lanes, 0,
                              Teams{kernel, entries, width, lanes});
    return;
  }
  const Offset batches = ceil_div(entries, dot_batch_size);
  for_ranges(ctx, label, batches, dot_batch_size * (width + 4), [&](Offset first, Offset last) {
    const Offset begin = first * dot_batch_size;
    const Offset end = std::min(last * dot_batch_size, entries);
    if (unit_stride) {
      dot_range_of_width<native_lanes<typename Kernel::Scalar>>(kernel, begin, end, width);
    } else {
      dot_range<1>(kernel, begin, end, width);
    }
  });
}

}  // namespace spadix::detail
