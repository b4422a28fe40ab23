// The triangle R of a QR factorization with column pivoting, for a sparse matrix with few columns.
// It is dense and on the host. Q is not kept.
#pragma once

#include <spadix/ops/implicit/null_space.hpp>

namespace spadix::detail {

class ShortQr {
 public:
  /// Infinite if it would take too long.
  static double flops(Offset rows, Offset cols);

  /// For columns with norms near 1. One that lies within `cutoff` of the others' span is dependent.
  ShortQr(const Context& ctx, const Operand& tall, double cutoff);

  /// R^-1 R^-T s on the independent columns, and 0 on the others.
  Array solve(const Context& ctx, const Array& s) const;

  /// One for each dependent column whose scale is not 0.
  NullVectors null_vectors(const std::vector<double>& scales) const;

 private:
  void absorb(std::vector<double>& block);
  void pivot(double cutoff);
  /// y = R^-1 y, in the order of the pivots.
  void substitute_back(std::vector<double>& y) const;
  double* row(std::size_t i) { return &r_[i * order_.size()]; }
  const double* row(std::size_t i) const { return &r_[i * order_.size()]; }

  std::vector<double> r_;
  std::vector<std::size_t> order_;
  std::size_t rank_ = 0;
};

}  // namespace spadix::detail
