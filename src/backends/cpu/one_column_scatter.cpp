#include <algorithm>
#include <numeric>
#include <spadix/backends/cpu/one_column.hpp>
#include <spadix/backends/cpu/one_column_scatter.hpp>
#include <spadix/backends/primitives/host_loops.hpp>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/backends/runtime/vector_width.hpp>

namespace spadix::detail {
namespace {

/// `sums` starts at the column `least`.
template <class Scalar>
void scatter_rows(const RowGroups& groups, const ColumnUpdate<Scalar>& update, Offset first,
                  Offset end, Offset least, double* sums) {
  const Offset* offsets = groups.offsets.get();
  const Index* columns = groups.columns.get();
  const Scalar* values = update.values;
  for (Offset row = first, p = offsets[first]; row < end; ++row) {
    const double element = update.x[row * update.x_stride];
    const Offset stop = offsets[row + 1];
    for (; p + 4 <= stop; p += 4) {
      SPADIX_UNROLL
      for (int k = 0; k < 4; ++k) sums[columns[p + k] - least] += element * values[p + k];
    }
    for (; p < stop; ++p) sums[columns[p] - least] += element * values[p];
  }
}

/// For the rows [first, end): u = A v - u, and sums += A^T u. Both `v` and `sums` start at the
/// column `least`. With `is_paired` their elements take turns in one array, whose lines are asked
/// for early. Returns |u|^2.
template <bool is_paired>
double gather_and_scatter(const RowGroups& groups, const double* values, const double* v, double* u,
                          Offset first, Offset end, Offset least, double* sums) {
  constexpr Offset stride = is_paired ? 2 : 1;
  constexpr Offset near = 40;
  constexpr Offset far = 256;
  const Offset* offsets = groups.offsets.get();
  const Index* columns = groups.columns.get();
  const Offset last = offsets[end] - 1;
  double squares = 0;
  for (Offset row = first; row < end; ++row) {
    const Offset begin = offsets[row];
    const Offset stop = offsets[row + 1];
    const Offset ahead = stop + far <= last ? near : 0;
    if (is_paired && ahead > 0) {
      prefetch(values + stop + far);
      prefetch(columns + stop + far);
    }
    double element = -u[row];
    for (Offset p = begin; p < stop; ++p) {
      if (is_paired) prefetch(v + stride * (columns[p + ahead] - least));
      element += values[p] * v[stride * (columns[p] - least)];
    }
    u[row] = element;
    squares += element * element;
    for (Offset p = begin; p < stop; ++p)
      sums[stride * (columns[p] - least)] += element * values[p];
  }
  return squares;
}

}  // namespace

OneColumnScatter::OneColumnScatter(const Context& ctx, const RowGroups& groups, Offset cols)
    : groups_(groups), cols_(cols) {
  const std::vector<Offset> rows = split_one_column(ctx, groups, ctx.threads());
  const auto count = static_cast<int>(rows.size()) - 1;
  parts_.resize(count);
  for_parts(ctx, "spadix::pattern::column_spans", count, [&](int k) {
    Part part{rows[k], rows[k + 1], 0, cols, 0};
    if (16 * cols * count > groups.entries) {
      const Index* columns = groups.columns.get();
      const Offset* offsets = groups.offsets.get();
      vectorised(ctx, [&] {
        auto least = static_cast<Index>(cols);
        Index most = -1;
        for (Offset p = offsets[part.first_row], end = offsets[part.end_row]; p < end; ++p) {
          least = std::min(least, columns[p]);
          most = std::max(most, columns[p]);
        }
        part.first_column = least;
        part.end_column = std::max(least, most + 1);
      });
    }
    parts_[k] = part;
  });
  Offset sums = 0;
  for (Part& part : parts_) {
    part.first_sum = sums;
    sums += part.end_column - part.first_column + cache_line / Offset{sizeof(double)};
  }
  bytes_ = sums * Offset{sizeof(double)};
  if (sums <= groups.entries) sums_ = ctx.allocate<char>("spadix::pattern::column_sums", bytes_);
}

template <class Scalar, class Scatter>
void OneColumnScatter::add_up(const Context& ctx, const char* label,
                              const ColumnUpdate<Scalar>& update, const Scatter& scatter) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  const Buffer<char> memory = lock ? sums_ : ctx.scratch(label, bytes_);
  auto* sums = reinterpret_cast<double*>(memory.get());
  for_parts(ctx, label, static_cast<int>(parts_.size()), [&](int k) {
    const Part& part = parts_[k];
    std::fill_n(sums + part.first_sum, part.end_column - part.first_column, 0);
    vectorised(ctx, [&] { scatter(k, sums + part.first_sum); });
  });
  const Offset work = 1 + bytes_ / Offset{sizeof(double)} / std::max<Offset>(cols_, 1);
  for_ranges(ctx, label, cols_, work, [&](Offset begin, Offset end) {
    vectorised(ctx, [&] {
      constexpr Offset block = 512;
      const ColumnUpdate<Scalar> own = update;
      for (Offset first = begin; first < end; first += block) {
        const Offset stop = std::min(first + block, end);
        double totals[block] = {};
        for (const Part& part : parts_) {
          for (Offset j = std::max(first, part.first_column); j < std::min(stop, part.end_column);
               ++j)
            totals[j - first] += sums[part.first_sum + j - part.first_column];
        }
        for (Offset j = first; j < stop; ++j)
          own.finish(j * own.y_stride, static_cast<Scalar>(totals[j - first]));
      }
    });
  });
}

template <class Scalar>
void OneColumnScatter::multiply(const Context& ctx, const char* label,
                                const ColumnUpdate<Scalar>& update) {
  add_up(ctx, label, update, [&](int k, double* sums) {
    const Part& part = parts_[k];
    scatter_rows(groups_, update, part.first_row, part.end_row, part.first_column, sums);
  });
}
template void OneColumnScatter::multiply(const Context&, const char*, const ColumnUpdate<float>&);
template void OneColumnScatter::multiply(const Context&, const char*, const ColumnUpdate<double>&);

double OneColumnScatter::multiply_both_ways(const Context& ctx, const char* label,
                                            const double* values, const double* v, double* u,
                                            double* w) {
  // Where columns come back often and outgrow a cache, an entry should miss it once and not twice.
  constexpr Offset least_paired = 32'768;
  const bool pairs =
      cols_ >= least_paired && groups_.entries >= 8 * (bytes_ / Offset{sizeof(double)});
  const Buffer<char> memory = pairs ? ctx.scratch(label, 2 * bytes_) : nullptr;
  std::vector<double> squares(parts_.size());
  const auto scatter = [&](int k, double* sums) {
    const Part& part = parts_[k];
    const Offset least = part.first_column;
    if (!pairs) {
      squares[k] = gather_and_scatter<false>(groups_, values, v + least, u, part.first_row,
                                             part.end_row, least, sums);
      return;
    }
    double* both = reinterpret_cast<double*>(memory.get()) + 2 * part.first_sum;
    const Offset count = part.end_column - least;
    for (Offset j = 0; j < count; ++j) {
      both[2 * j] = v[least + j];
      both[2 * j + 1] = 0;
    }
    squares[k] = gather_and_scatter<true>(groups_, values, both, u, part.first_row, part.end_row,
                                          least, both + 1);
    for (Offset j = 0; j < count; ++j) sums[j] = both[2 * j + 1];
  };
  add_up(ctx, label, ColumnUpdate<double>{nullptr, nullptr, nullptr, nullptr, w, 1, 0, 0}, scatter);
  return std::accumulate(squares.begin(), squares.end(), 0.0);
}

void OneColumnScatter::sum_squares(const Context& ctx, const char* label, const double* values,
                                   double factor, double* squares) {
  add_up(ctx, label, ColumnUpdate<double>{nullptr, nullptr, nullptr, nullptr, squares, 1, 0, 0},
         [&](int k, double* sums) {
           const Part& part = parts_[k];
           const Offset* offsets = groups_.offsets.get();
           const Index* columns = groups_.columns.get();
           const Offset least = part.first_column;
           const double own = factor;
           for (Offset p = offsets[part.first_row], end = offsets[part.end_row]; p < end; ++p)
             sums[columns[p] - least] += (own * values[p]) * (own * values[p]);
         });
}

}  // namespace spadix::detail
