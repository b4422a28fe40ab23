// A fit works on T, the one of A and A^T that is not wide, in double and scaled by powers of two.
// Arrays here are contiguous, hold double and have at most `most_panel_columns` columns.
#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// The matrix, with its columns multiplied by `scales`. Its structure is in row order.
struct ScaledMatrix {
  Operand matrix;
  /// One column. It has 0 where the matrix has only zeros.
  Array scales;
  /// The largest norm of a column, to within a factor of 2.
  double size = 0;
};

class TallMatrix {
 public:
  /// For an `a` that is sparse and canonical. Throws SolveFailure unless it is finite. With
  /// `copies` it keeps no reference to the values.
  TallMatrix(const Context& ctx, const char* op, const Operand& a, bool copies);

  Offset rows() const { return plain.matrix.rows(); }
  Offset cols() const { return plain.matrix.cols(); }

  /// `plain`, with norms near 1 in all its columns that are not zero. It is made once.
  const ScaledMatrix& even(const Context& ctx);

  /// `plain`, with zeros in the rows from `first` on.
  Operand with_zeros_from(const Context& ctx, Offset first) const;

  /// The given matrix times 2^exponent. Its scales are 1 or 0.
  ScaledMatrix plain;
  int exponent = 0;
  /// The largest norm of a column over the least that is not 0.
  double spread = 1;
  bool has_zero_column = false;

 private:
  ScaledMatrix even_;
};

/// [a; value I], in row order.
Operand above_diagonal(const Context& ctx, const Operand& a, double value);

/// u = a v - u and then w = a^T u, and `squares`, a row, gets each column's |u|^2.
void multiply_both_ways(const Context& ctx, const Operand& a, const Array& v, const Array& u,
                        const Array& w, const Array& squares);

/// Multiplies each row of x by its element of `scales`.
void scale_rows(const Context& ctx, const Array& scales, const Array& x);

/// The largest magnitude in each column, or NaN.
std::vector<double> panel_peaks(const Context& ctx, const Array& x);

/// Divides each column by a power of two near its largest magnitude, and returns the exponents.
std::vector<int> normalize_columns(const Context& ctx, const Array& x);
/// Multiplies column j by 2^(exponents[j] + shift).
void restore_columns(const Context& ctx, const std::vector<int>& exponents, int shift,
                     const Array& x);

Array new_panel(const Context& ctx, Offset rows, Offset cols);
Array zero_panel(const Context& ctx, Offset rows, Offset cols);
/// From and to elements by rows, on the host.
Array panel_of(const Context& ctx, const std::vector<double>& elements, Offset cols = 1);
std::vector<double> elements_on_host(const Context& ctx, const Array& x);

/// Numbers in [-1, 1) that depend on the seed alone, but 0 where the scale is.
std::vector<double> probe_vector(const Context& ctx, const Array& scales, std::uint64_t seed);

}  // namespace spadix::detail
