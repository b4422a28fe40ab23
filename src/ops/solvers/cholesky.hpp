// A multifrontal Cholesky factorization in host memory, for the entries of the inverse.
//
// It stands beside MUMPS because MUMPS does not hand out its factors, and finds such entries by a
// solve for each column, which on a mesh costs tens or hundreds of factorizations. Takahashi's
// recurrence on the factor costs about two. Solves stay with MUMPS, which can pivot.
#pragma once

#include <optional>
#include <spadix/ops/solvers/front_sweep.hpp>

namespace spadix::detail {

/// Values are those of the pattern that the tree was made for. Its members throw std::bad_alloc.
class Cholesky {
 public:
  /// Of (A + A^T) / 2, or nothing unless that is positive definite.
  static std::optional<Cholesky> of(const Context& ctx, std::shared_ptr<const FrontTree> tree,
                                    const std::vector<double>& values);
  /// About the most that it holds at once, with the fronts.
  static double bytes_for(const FrontTree& tree);

  double log_determinant() const { return log_determinant_; }
  /// x = A^-1 x
  void solve(double* x) const;
  /// A^-1 on the pattern.
  std::vector<double> inverse_entries(const Context& ctx) const;
  /// Adds (A^-1 H A^-1)^T on the pattern, for H = (G + sign G^T) / 2 and a sign of 1 or -1.
  void add_sandwich(const Context& ctx, const std::vector<double>& g, double sign,
                    std::vector<double>& entries) const;

 private:
  explicit Cholesky(std::shared_ptr<const FrontTree> tree);

  FrontBlock panel_in(const FrontBlock& numbers, Index front) const;
  OwnedBlock inverted_panel(const Context& ctx, Index front) const;
  void assemble(Index front, const std::vector<double>& values, double sign,
                const FrontBlock& block) const;

  std::shared_ptr<const FrontTree> tree_;
  OwnedBlock factor_;
  double log_determinant_ = 0;
};

}  // namespace spadix::detail
