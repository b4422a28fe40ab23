// On a CPU: the transpose of stored rows times one column, without the transposed pattern. Each
// thread walks its rows and adds into sums of its own, in double, for the columns that they span.
// The sums then meet in a fixed order.
#pragma once

#include <mutex>
#include <spadix/backends/cpu/one_column_update.hpp>
#include <spadix/backends/primitives/row_groups.hpp>

namespace spadix::detail {

class OneColumnScatter {
 public:
  /// For rows whose values are in order, and the context's threads.
  OneColumnScatter(const Context& ctx, const RowGroups& groups, Offset cols);

  /// False if the threads' sums would outweigh the entries. Nothing may be multiplied then.
  bool pays() const { return sums_ != nullptr; }

  template <class Scalar>
  void multiply(const Context& ctx, const char* label, const ColumnUpdate<Scalar>& update);

  /// u = A v - u and then w = A^T u, in one pass over the rows of A. Returns |u|^2.
  double multiply_both_ways(const Context& ctx, const char* label, const double* values,
                            const double* v, double* u, double* w);

  /// For each column, the sum of the squares of `factor` times its values.
  void sum_squares(const Context& ctx, const char* label, const double* values, double factor,
                   double* squares);

 private:
  struct Part {
    Offset first_row;
    Offset end_row;
    Offset first_column;
    Offset end_column;
    Offset first_sum;
  };

  /// Calls scatter(k, sums) for each part k, with sums of 0 that start at its first column. The
  /// update then finishes their totals.
  template <class Scalar, class Scatter>
  void add_up(const Context& ctx, const char* label, const ColumnUpdate<Scalar>& update,
              const Scatter& scatter);

  RowGroups groups_;
  Offset cols_;
  std::vector<Part> parts_;
  Offset bytes_ = 0;
  std::mutex mutex_;
  Buffer<char> sums_;  // for the thread that holds the mutex
};

}  // namespace spadix::detail
