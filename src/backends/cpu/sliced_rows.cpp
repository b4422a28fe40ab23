#include <spadix/backends/cpu/sliced_rows.hpp>
#include <spadix/backends/primitives/chains.hpp>
#include <spadix/backends/primitives/search.hpp>

namespace spadix::detail {
namespace {

constexpr int slice_height = SlicedRows::height;

/// For the rows from offsets[0] on, which all have `length` entries.
bool is_stencil(const Offset* offsets, const Index* columns, Offset length) {
  int differences = 0;
  for (Offset p = offsets[1]; p < offsets[slice_height]; ++p)
    differences |= columns[p] - columns[p - length] - 1;
  return differences == 0;
}

template <int lanes, class Scalar>
[[gnu::always_inline]] inline void sum_slices(const SlicedRows& sliced,
                                              const ColumnUpdate<Scalar> own, Offset begin,
                                              Offset end) {
  constexpr int parts = slice_height / lanes;
  const Offset* first_steps = sliced.first_steps.get();
  const Offset* first_columns = sliced.first_columns.get();
  const Index* columns = sliced.columns.get() + first_columns[begin];
  const Scalar* values = own.values + first_steps[begin] * slice_height;
  const Offset rows = sliced.rows;
  for (Offset slice = begin; slice < end; ++slice) {
    const Offset steps = first_steps[slice + 1] - first_steps[slice];
    Vector<Scalar, lanes> sums[parts] = {};
    const auto add = [&](int columns_per_step, const auto& load) __attribute__((always_inline)) {
      for (Offset step = 0; step < steps; ++step) {
        SPADIX_UNROLL
        for (int k = 0; k < parts; ++k)
          sums[k] += load_vector<lanes>(values + k * lanes) * load(k * lanes);
        values += slice_height;
        columns += columns_per_step;
      }
    };
    if (first_columns[slice + 1] - first_columns[slice] == steps) {
      add(
          1, [&](int first) __attribute__((always_inline)) {
            return load_vector<lanes>(own.x + *columns + first);
          });
    } else {
      add(
          slice_height, [&](int first) __attribute__((always_inline)) {
            return make_vector<Scalar, lanes>([&](int k) { return own.x[columns[first + k]]; });
          });
    }
    SPADIX_UNROLL
    for (int k = 0; k < parts; ++k) {
      const Offset row = slice * slice_height + Offset{k} * lanes;
      Vector<Scalar, lanes> result = own.alpha * sums[k];
      if (row + lanes <= rows) {
        if (own.u != nullptr) result += own.beta * load_vector<lanes>(own.u + row);
        if (own.v != nullptr) result += own.gamma * load_vector<lanes>(own.v + row);
        store_vector<lanes>(own.y + row, result);
        continue;
      }
      Scalar last[lanes];
      store_vector<lanes>(last, result);
      for (Offset i = row; i < rows; ++i) {
        own.y[i] = last[i - row] + (own.u != nullptr ? own.beta * own.u[i] : 0) +
                   (own.v != nullptr ? own.gamma * own.v[i] : 0);
      }
    }
  }
}

/// The lanes go across the columns, `lanes` of them in each pass over a slice.
template <int lanes, class Scalar>
[[gnu::always_inline]] inline void sum_panel_slices(const SlicedRows& sliced,
                                                    const ColumnUpdate<Scalar> own, Offset begin,
                                                    Offset end) {
  constexpr Offset width = SlicedRows::panel;
  const Offset* first_steps = sliced.first_steps.get();
  const Offset* first_columns = sliced.first_columns.get();
  for (Offset slice = begin; slice < end; ++slice) {
    const Offset steps = first_steps[slice + 1] - first_steps[slice];
    const bool is_shifted = first_columns[slice + 1] - first_columns[slice] == steps;
    const Index* columns = sliced.columns.get() + first_columns[slice];
    const Scalar* values = own.values + first_steps[slice] * slice_height;
    const Offset height = sliced.rows - slice * slice_height;
    SPADIX_ROLLED
    for (Offset left = 0; left < width; left += lanes) {
      Vector<Scalar, lanes> sums[slice_height] = {};
      const auto add = [&](const auto& column) __attribute__((always_inline)) {
        for (Offset step = 0; step < steps; ++step) {
          SPADIX_UNROLL
          for (int i = 0; i < slice_height; ++i) {
            sums[i] += values[step * slice_height + i] *
                       load_vector<lanes>(own.x + column(step, i) * width + left);
          }
        }
      };
      if (is_shifted) {
        add([&](Offset step, int i)
                __attribute__((always_inline)) { return Offset{columns[step]} + i; });
      } else {
        add([&](Offset step, int i) __attribute__((always_inline)) {
          return Offset{columns[step * slice_height + i]};
        });
      }
      SPADIX_UNROLL
      for (int i = 0; i < slice_height; ++i) {
        if (i >= height) break;
        const Offset at = (slice * slice_height + i) * width + left;
        Vector<Scalar, lanes> result = own.alpha * sums[i];
        if (own.u != nullptr) result += own.beta * load_vector<lanes>(own.u + at);
        if (own.v != nullptr) result += own.gamma * load_vector<lanes>(own.v + at);
        store_vector<lanes>(own.y + at, result);
      }
    }
  }
}

}  // namespace

std::optional<SlicedRows> slice_rows(const Context& ctx, const RowGroups& groups) {
  const char* label = "spadix::pattern::slice_rows";
  constexpr Offset most_mean_length = 48;
  const Offset rows = groups.rows;
  if (rows == 0 || groups.entries > most_mean_length * rows) return std::nullopt;
  SlicedRows sliced;
  sliced.rows = rows;
  sliced.slices = ceil_div(rows, slice_height);
  sliced.first_steps = ctx.allocate<Offset>(label, sliced.slices + 1);
  sliced.first_columns = ctx.allocate<Offset>(label, sliced.slices + 1);
  Offset* first_steps = sliced.first_steps.get();
  Offset* first_columns = sliced.first_columns.get();
  const Offset* offsets = groups.offsets.get();
  const Index* columns = groups.columns.get();
  const Offset work = 8 + 2 * groups.entries / sliced.slices;
  for_ranges(ctx, label, sliced.slices, work, [&](Offset begin, Offset end) {
    for (Offset slice = begin; slice < end; ++slice) {
      const Offset* own = offsets + slice * slice_height;
      const Offset height = std::min<Offset>(slice_height, rows - slice * slice_height);
      Offset steps = 0;
      for (Offset i = 0; i < height; ++i) steps = std::max(steps, own[i + 1] - own[i]);
      const bool is_full = height == slice_height && own[height] - own[0] == steps * height;
      first_steps[slice] = steps;
      first_columns[slice] =
          is_full && is_stencil(own, columns, steps) ? steps : steps * slice_height;
    }
  });
  if (*std::max_element(first_steps, first_steps + sliced.slices) > longest_chain)
    return std::nullopt;
  exclusive_scan(ctx, label, first_steps, sliced.slices);
  exclusive_scan(ctx, label, first_columns, sliced.slices);
  sliced.steps = first_steps[sliced.slices];
  if (sliced.steps * slice_height > 2 * (groups.entries + rows)) return std::nullopt;

  sliced.columns = ctx.allocate<Index>(label, first_columns[sliced.slices]);
  for_ranges(ctx, label, sliced.slices, work, [&](Offset begin, Offset end) {
    for (Offset slice = begin; slice < end; ++slice) {
      const Offset* own = offsets + slice * slice_height;
      const Offset count = first_columns[slice + 1] - first_columns[slice];
      Index* first = sliced.columns.get() + first_columns[slice];
      if (count == first_steps[slice + 1] - first_steps[slice]) {
        std::copy_n(columns + own[0], count, first);
        continue;
      }
      std::fill_n(first, count, columns[own[0]]);
      for (Offset i = 0; i < std::min<Offset>(slice_height, rows - slice * slice_height); ++i) {
        for (Offset p = own[i]; p < own[i + 1]; ++p)
          first[(p - own[i]) * slice_height + i] = columns[p];
      }
    }
  });
  return sliced;
}

template <class Scalar>
void sum_sliced_rows(const Context& ctx, const char* label, const SlicedRows& sliced,
                     const ColumnUpdate<Scalar>& update, bool is_panel) {
  const Offset work = slice_height * (2 + sliced.steps / sliced.slices) * (is_panel ? 4 : 1);
  with_width(ctx, [&](auto vectors) {
    using Width = decltype(vectors);
    constexpr int lanes = std::min(SlicedRows::height, Width::template lanes<Scalar>);
    for_ranges(ctx, label, sliced.slices, work, [&](Offset begin, Offset end) {
      if (is_panel) return Width::run([&] { sum_panel_slices<lanes>(sliced, update, begin, end); });
      Width::run([&] { sum_slices<lanes>(sliced, update, begin, end); });
    });
  });
}
template void sum_sliced_rows(const Context&, const char*, const SlicedRows&,
                              const ColumnUpdate<float>&, bool);
template void sum_sliced_rows(const Context&, const char*, const SlicedRows&,
                              const ColumnUpdate<double>&, bool);

}  // namespace spadix::detail
