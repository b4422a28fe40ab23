#include <spadix/backends/cpu/bundle_sums.hpp>
#include <spadix/backends/cpu/hot_columns.hpp>
#include <spadix/backends/cpu/one_column.hpp>
#include <spadix/backends/primitives/host_loops.hpp>

namespace spadix::detail {
namespace {

/// How far ahead, in entries, a product loads a far x, and the matrix.
constexpr Offset elements_ahead = 32;
constexpr Offset entries_ahead = 128;

/// The rows [first, end) as they are stored, for any strides and order of the values.
template <class Width, class Scalar>
void sum_stored_rows(const ColumnSums<Width, Scalar>& shared, const Index* columns,
                     const Offset* order, Offset first, Offset end, bool x_is_far) {
  using Sums = ColumnSums<Width, Scalar>;
  constexpr int lanes = Sums::lanes;
  const auto run = [&](auto products) {
    Width::run([&shared, first, end, products] {
      const Sums sums = shared;  // a local copy cannot alias the output, and stays in registers
      sums.sum_rows(first, end, products);
    });
  };
  const Scalar* values = shared.values;
  const Scalar* x = shared.x;
  const Offset stride = shared.x_stride;
  if (stride != 1) {
    run([=](Offset p) __attribute__((always_inline)) {
      return make_vector<Scalar, lanes>([&](int k) {
        return values[order != nullptr ? order[p + k] : p + k] * x[columns[p + k] * stride];
      });
    });
  } else if (order != nullptr) {
    run([=](Offset p) __attribute__((always_inline)) {
      return make_vector<Scalar, lanes>([&](int k) { return values[order[p + k]]; }) *
             Sums::gather(x, columns + p);
    });
  } else if (x_is_far) {
    run([=](Offset p) __attribute__((always_inline)) {
      __builtin_prefetch(values + p + entries_ahead, 0, 0);
      __builtin_prefetch(columns + p + entries_ahead, 0, 0);
      SPADIX_UNROLL
      for (int k = 0; k < lanes; ++k) prefetch(x + columns[p + elements_ahead + k]);
      return load_vector<lanes>(values + p) * Sums::gather(x, columns + p);
    });
  } else {
    run([=](Offset p) __attribute__((always_inline)) {
      return load_vector<lanes>(values + p) * Sums::gather(x, columns + p);
    });
  }
}

/// For the rows near the last entry, where a whole vector might read too far. One of them may be
/// long.
template <class Scalar>
void sum_last_rows(const RowGroups& groups, const ColumnUpdate<Scalar>& update, Offset first,
                   Offset end) {
  const Offset* offsets = groups.offsets.get();
  const Index* columns = groups.columns.get();
  const Offset* order = groups.order.get();
  const ColumnUpdate<Scalar> own = update;
  const auto product = [&](Offset p) {
    return double{own.values[order != nullptr ? order[p] : p]} * own.x[columns[p] * own.x_stride];
  };
  for (Offset row = first; row < end; ++row) {
    double sums[2] = {};
    Offset p = offsets[row];
    for (; p + 1 < offsets[row + 1]; p += 2) {
      sums[0] += product(p);
      sums[1] += product(p + 1);
    }
    if (p < offsets[row + 1]) sums[0] += product(p);
    own.finish(row * own.y_stride, static_cast<Scalar>(sums[0] + sums[1]));
  }
}

}  // namespace

std::vector<Offset> split_one_column(const Context& ctx, const RowGroups& groups, int most_parts) {
  constexpr Offset row_load = 6;  // in entries
  const Offset load = groups.entries + row_load * groups.rows;
  // A second thread gains from about 7 microseconds of work on.
  const int parts = std::min(count_parts(ctx, load * 3 / 4), most_parts);
  const Offset* offsets = groups.offsets.get();
  std::vector<Offset> rows(parts + 1);
  for_parts(ctx, "spadix::pattern::split_rows", 1, [&](int) {
    for (int part = 0; part <= parts; ++part) {
      const auto is_before = [&](const Offset& start) {
        return start + row_load * (&start - offsets) < part_start(load, parts, part);
      };
      rows[part] = std::partition_point(offsets, offsets + groups.rows, is_before) - offsets;
    }
  });
  return rows;
}

OneColumn::OneColumn(const Context& ctx, const RowPlan& plan, Offset cols, ScalarType type,
                     bool comes_back)
    : plan_(plan), cols_(cols), lanes_(column_lanes(ctx.vector_bytes(), size_of(type))) {
  const std::vector<Offset> rows = split_one_column(ctx, plan, std::numeric_limits<int>::max());
  parts_.resize(rows.size() - 1);
  Offset bytes = 0;
  for_parts(ctx, "spadix::pattern::one_column", 1, [&](int) {
    const Offset* offsets = plan.offsets.get();
    x_is_far_ = !plan.order && reads_far(plan, cols, size_of(type));
    const Offset reach = lanes_ + (x_is_far_ ? entries_ahead : 0);
    last_rows_ = std::upper_bound(offsets + 1, offsets + plan.rows + 1, plan.entries - reach) -
                 (offsets + 1);
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      const Offset own =
          bundle_bytes(rows[k + 1] - rows[k], cols, offsets[rows[k + 1]] - offsets[rows[k]]);
      parts_[k] = {rows[k], rows[k + 1], bytes, own, {}};
      bytes += own;
    }
  });
  // The memory must follow the entries, and a copy of x must be read often enough to pay.
  constexpr Offset least_entries = 256;
  if (!comes_back || plan.order || plan.entries < std::max(least_entries, plan.rows / 2) ||
      (x_is_far_ && plan.entries < 8 * cols)) {
    return;
  }
  memory_ = ctx.allocate<char>("spadix::pattern::one_column",
                               x_is_far_ ? HotColumns::bytes(cols, plan.entries) : bytes);
}

void OneColumn::rewrite(const Context& ctx) {
  if (x_is_far_) return HotColumns(memory_.get(), cols_).renumber(ctx, plan_);
  for_parts(ctx, "spadix::spmm::bundle", static_cast<int>(parts_.size()), [&](int k) {
    Part& part = parts_[k];
    part.bundles = bundle_rows(plan_, part.first_row, std::min(part.end_row, last_rows_), lanes_,
                               memory_.get() + part.first_byte, part.bytes);
  });
}

template <class Width, class Scalar>
void OneColumn::sum_part(const Part& part, const ColumnUpdate<Scalar>& update,
                         bool is_rewritten) const {
  ColumnSums<Width, Scalar> sums{update, plan_.offsets.get(), plan_.chain};
  const Index* columns = plan_.columns.get();
  Offset row = part.first_row;
  if (is_rewritten && x_is_far_) {
    const HotColumns hot(memory_.get(), cols_);
    sums.x = reinterpret_cast<const Scalar*>(hot.room);
    columns = hot.columns;
  } else if (is_rewritten) {
    sum_bundles(sums, part.bundles);
    row = part.bundles.end_row;
  }
  const Offset last = std::clamp(last_rows_, row, part.end_row);
  sum_stored_rows(sums, columns, plan_.order.get(), row, last, x_is_far_);
  sum_last_rows(plan_, update, last, part.end_row);
}

template <class Scalar>
void OneColumn::multiply(const Context& ctx, const char* label,
                         const ColumnUpdate<Scalar>& update) {
  // A thread that finds another rewriting the pattern, or using the copy of x, does without.
  const bool may_rewrite = memory_ && update.x_stride == 1 && update.y_stride == 1;
  bool is_rewritten = may_rewrite && !x_is_far_ && is_rewritten_;
  std::unique_lock lock(mutex_, std::defer_lock);
  if (may_rewrite && !is_rewritten && lock.try_lock()) {
    if (!is_rewritten_ && products_++ >= plain_products) {
      rewrite(ctx);
      is_rewritten_ = true;
    }
    is_rewritten = is_rewritten_;
    if (is_rewritten && x_is_far_) HotColumns(memory_.get(), cols_).copy(ctx, update.x);
  }
  with_width(ctx, [&](auto vectors) {
    using Narrow = Width<std::min(decltype(vectors)::bytes, 32)>;
    for_parts(ctx, label, static_cast<int>(parts_.size()), [this, update, is_rewritten](int part) {
      sum_part<Narrow>(parts_[part], update, is_rewritten);
    });
  });
}
template void OneColumn::multiply(const Context&, const char*, const ColumnUpdate<float>&);
template void OneColumn::multiply(const Context&, const char*, const ColumnUpdate<double>&);

}  // namespace spadix::detail
