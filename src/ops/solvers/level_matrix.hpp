#pragma once

#include <spadix/ops/products/spmm_update.hpp>

namespace spadix::detail {

struct SlicedRows;

/// A factor for each row or column, which multiplies or divides it.
struct LineScales {
  const Array& factors;
  bool divide = false;
};

/// A scaled copy of a matrix, in the layout in which the instance multiplies it fastest.
class LevelMatrix {
 public:
  static constexpr Offset panel = 8;

  /// `a` holds double, and is in row order or the transpose of such. With `for_one_column`, which
  /// only a host may ask, `update` takes one column or a `panel`.
  LevelMatrix(const Context& ctx, ScalarType type, const Operand& a, LineScales rows,
              LineScales columns, bool for_one_column);

  /// Whether a column at a time is then at least as fast as several together would be otherwise.
  static bool suits_one_column(const Context& ctx, const Support& a);

  /// As `spmm_update`.
  void update(const Context& ctx, double alpha, const Array& x, Addend u, Addend v,
              const Array& y) const;

  Offset rows() const { return a_.rows(); }

 private:
  Operand a_;
  std::shared_ptr<const SlicedRows> sliced_;  // if not null, the order of a's values
};

}  // namespace spadix::detail
