// Dense algebra on the host, for the small problems within an eigensolver. It needs no LAPACK.
#pragma once

#include <spadix/backends/runtime/types.hpp>
#include <vector>

namespace spadix::detail {

using Reals = std::vector<double>;

/// Row-major.
struct SmallMatrix {
  SmallMatrix() = default;
  /// Of zeros.
  SmallMatrix(Offset its_rows, Offset its_cols)
      : rows(its_rows), cols(its_cols), elements(static_cast<std::size_t>(its_rows * its_cols)) {}
  static SmallMatrix identity(Offset n);

  double* row(Offset i) { return elements.data() + i * cols; }
  const double* row(Offset i) const { return elements.data() + i * cols; }
  double& operator()(Offset i, Offset j) { return row(i)[j]; }
  double operator()(Offset i, Offset j) const { return row(i)[j]; }

  SmallMatrix transposed() const;
  SmallMatrix part(Offset top, Offset left, Offset height, Offset width) const;
  /// With the columns of `right` after its own.
  SmallMatrix beside(const SmallMatrix& right) const;
  /// The mean of it and its transpose.
  SmallMatrix symmetric() const;
  bool is_finite() const;

  Offset rows = 0;
  Offset cols = 0;
  Reals elements;
};

SmallMatrix product_of(const SmallMatrix& a, const SmallMatrix& b);

/// c^T a c, for a symmetric a.
SmallMatrix congruent(const SmallMatrix& a, const SmallMatrix& c);

/// The columns of `a` in turn, made orthonormal. Those that depend on the ones before are left out.
SmallMatrix orthonormal_columns(const SmallMatrix& a);

/// Gram-Schmidt on vectors that are known by their inner products.
struct GramBasis {
  /// A column of coefficients for each vector of the basis.
  SmallMatrix c;
  /// The largest factor by which a vector shrank. The basis is orthonormal to epsilon times its
  /// square.
  double growth = 1;
};

/// What remains of a vector may be lost in the rounding of the products. Then it is left out or,
/// with `keeps_doubtful`, kept at a guessed length, for a second pass with new products.
GramBasis gram_basis(const SmallMatrix& gram, bool keeps_doubtful);

struct SmallEigen {
  /// Those with the listed numbers, in that order.
  SmallEigen chosen(const std::vector<Offset>& numbers) const;

  Reals values;
  SmallMatrix vectors;  // a column for each
};

/// All pairs of a finite symmetric matrix, ascending. Their errors are epsilon times its norm. With
/// `is_graded` it takes several times as long, and small values are accurate beside large ones.
SmallEigen symmetric_eigen(SmallMatrix a, bool is_graded);

/// 0, 1, ..., in the ascending order of the keys, and equal ones in their own.
std::vector<Offset> order_by(const Reals& keys);

}  // namespace spadix::detail
