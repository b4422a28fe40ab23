// The CPU's row schedule for a single column.
#pragma once

#include <spadix/backends/cpu/register_tile.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/primitives/host_loops.hpp>

namespace spadix::detail {

/// A tile of one column that keeps an entry's two factors, so that several entries can share a
/// vector.
template <class Scalar>
struct EntryLane {
  struct Sum {
    Scalar factor;
    Scalar element;
  };

  [[gnu::always_inline]] void add_scaled(Sum& lane, Scalar factor,
                                         StridedRow<const Scalar> row) const {
    lane = {factor, *row.data};
  }
};

/// For a single column, the lanes go across the entries. A row's last vector reads on into the next
/// rows and drops those lanes, which spares a remainder loop whose length no branch predictor
/// knows.
template <class Tile, class Kernel>
[[gnu::always_inline]] inline void sum_column_block(const Kernel& shared, RowBlock block,
                                                    Offset entries) {
  using Scalar = typename Kernel::Scalar;
  constexpr int lanes = std::min(4, Tile::Width::template lanes<Scalar>);
  const Kernel kernel = shared;
  const auto products = [&](Offset p) __attribute__((always_inline)) {
    typename EntryLane<Scalar>::Sum lane[lanes];
    SPADIX_UNROLL
    for (int k = 0; k < lanes; ++k) kernel.add_entry(EntryLane<Scalar>{}, lane[k], p + k);
    return make_vector<Scalar, lanes>([&](int k) { return lane[k].factor; }) *
           make_vector<Scalar, lanes>([&](int k) { return lane[k].element; });
  };
  const auto total = [&](Offset p, Offset end) __attribute__((always_inline)) {
    Vector<Scalar, lanes> sum{};
    for (; p + lanes < end; p += lanes) sum += products(p);
    sum += keep_lanes<true, Scalar, lanes>(products(p), static_cast<int>(end - p));
    return sum_lanes<Scalar, lanes>(sum);
  };
  const Offset run = lanes * block.chain;
  Offset row = block.first;
  for (; row < block.end && block.offsets[row + 1] + lanes <= entries; ++row) {
    const Offset begin = block.offsets[row];
    const Offset end = block.offsets[row + 1];
    if (drifts<Scalar> && end - begin > run) {
      double carry = 0;
      for (Offset p = begin; p < end; p += run) carry += total(p, std::min(p + run, end));
      kernel.finish_row(Tile{1}, {{{static_cast<Scalar>(carry)}}}, row);
    } else {
      kernel.finish_row(Tile{1}, {{{total(begin, end)}}}, row);
    }
  }
  for (; row < block.end; ++row) {
    double sum = 0;
    for (Offset p = block.offsets[row]; p < block.offsets[row + 1]; ++p) {
      typename EntryLane<Scalar>::Sum lane;
      kernel.add_entry(EntryLane<Scalar>{}, lane, p);
      sum += lane.factor * lane.element;
    }
    kernel.finish_row(Tile{1}, {{{static_cast<Scalar>(sum)}}}, row);
  }
}

template <class Kernel>
void sum_one_column(const Context& ctx, const char* label, const RowPlan& plan,
                    const Kernel& kernel) {
  const int parts = count_parts(ctx, 3 * (plan.entries + 2 * plan.rows));
  with_width(ctx, [&](auto vectors) {
    using Width = decltype(vectors);
    using Tile = RegisterTile<Width, typename Kernel::Scalar, 1, 1>;
    for_parts(ctx, label, parts, [&](int part) {
      const RowBlock block{plan.offsets.get(),
                           -1,
                           first_row(plan, parts, part),
                           first_row(plan, parts, part + 1),
                           false,
                           plan.chain};
      Width::run([&] { sum_column_block<Tile>(kernel, block, plan.entries); });
    });
  });
}

}  // namespace spadix::detail
