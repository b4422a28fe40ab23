// A square matrix in host memory, as a determinant takes it: scaled, and judged by its factors.
#pragma once

#include <functional>
#include <spadix/formats/structure/structure.hpp>

namespace spadix::detail {

struct HostPattern {
  /// `support` is `in_row_order`, and keeps the result.
  static std::shared_ptr<const HostPattern> of(const Context& ctx, const Support& support);

  Index order() const { return static_cast<Index>(offsets.size() - 1); }

  /// Calls visit(index, row, column) for each entry.
  template <class Visit>
  void for_entries(const Visit& visit) const {
    for (Index i = 0; i < order(); ++i) {
      for (Offset p = offsets[i]; p < offsets[i + 1]; ++p) visit(p, i, columns[p]);
    }
  }

  /// Whether no value differs from its mirror image by over `slack` plus `share` of itself.
  bool is_symmetric(const std::vector<double>& values, double share, double slack = 0) const;

  std::vector<Offset> offsets;
  std::vector<Index> columns;
  /// The entry at each one's mirror image, and that on the diagonal of each row, or -1.
  std::vector<Offset> mirrors;
  std::vector<Offset> diagonal;
};

/// Powers of two for the rows and the columns, and a sign for all. They round nothing, and keep the
/// pivots and the inverse in range. The values are finite.
struct Equilibration {
  /// Brings the diagonal near 1. Empty unless its entries all have one sign.
  static Equilibration by_diagonal(const HostPattern& pattern, const std::vector<double>& values);
  /// Brings the largest entry of each row and column near 1, and keeps a symmetric matrix so.
  static Equilibration by_peaks(const HostPattern& pattern, const std::vector<double>& values,
                                bool is_symmetric);

  /// This also takes the transposed inverse of the scaled matrix to that of the matrix.
  std::vector<double> applied(const HostPattern& pattern, std::vector<double> values) const;
  /// What it adds to log |det|.
  double log_gain() const;

  std::vector<int> rows;
  std::vector<int> columns;
  double sign = 1;
};

/// x = A^-1 x or A^-T x
using HostSolve = std::function<void(bool transposed, double* x)>;

/// Whether the rounding of an equilibrated matrix to `precision`, or that of its factors, could
/// account for its least singular value. Small pivots do not tell: that of a pure Neumann problem
/// grows with its order. It takes a few solves.
bool is_singular_up_to_rounding(const HostPattern& pattern, const std::vector<double>& values,
                                ScalarType precision, bool is_definite, const HostSolve& solve);

}  // namespace spadix::detail
