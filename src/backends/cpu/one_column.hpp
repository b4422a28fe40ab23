// The CPU's schedule for a product with one column.
#pragma once

#include <atomic>
#include <mutex>
#include <spadix/backends/cpu/one_column_update.hpp>
#include <spadix/backends/cpu/row_bundles.hpp>
#include <spadix/backends/primitives/row_plan.hpp>

namespace spadix::detail {

/// The first rows of the parts that share a product with one column, and then the row count.
std::vector<Offset> split_one_column(const Context& ctx, const RowGroups& groups, int most_parts);

/// The first products walk the rows as they are stored. A pattern that comes back is then
/// rewritten, into memory that is reserved from the start, so that no later call allocates. The
/// bits of a result are the same before and after. Several threads may use one object at once.
class OneColumn {
 public:
  static constexpr int plain_products = 3;

  /// For the context's threads and vectors. With `comes_back` false it is never rewritten.
  OneColumn(const Context& ctx, const RowPlan& plan, Offset cols, ScalarType type,
            bool comes_back = true);

  template <class Scalar>
  void multiply(const Context& ctx, const char* label, const ColumnUpdate<Scalar>& update);

 private:
  struct Part {
    Offset first_row;
    Offset end_row;
    Offset first_byte;
    Offset bytes;
    Bundles bundles;
  };

  void rewrite(const Context& ctx);
  template <class Width, class Scalar>
  void sum_part(const Part& part, const ColumnUpdate<Scalar>& update, bool is_rewritten) const;

  RowPlan plan_;
  Offset cols_;
  int lanes_;
  /// From this row on, a vector could read past the last entry.
  Offset last_rows_ = 0;
  /// Whether most elements of x come from beyond a core's caches. The rewritten form is then that
  /// of hot_columns.hpp, and otherwise that of row_bundles.hpp.
  bool x_is_far_ = false;
  std::vector<Part> parts_;
  Buffer<char> memory_;

  std::atomic<bool> is_rewritten_ = false;

  // On a line that the other threads need not fetch.
  alignas(cache_line) std::mutex mutex_;
  int products_ = 0;
};

}  // namespace spadix::detail
