// Multifrontal factorizations in host memory, for the entries of the inverse.
//
// They stand beside MUMPS because MUMPS does not hand out its factors, and finds such entries by a
// solve for each column, which on a mesh costs tens or hundreds of factorizations. Takahashi's
// recurrence on the factor costs about two. Solves stay with MUMPS, which can pivot freely.
#pragma once

#include <memory>
#include <spadix/ops/implicit/front_sweep.hpp>

namespace spadix::detail {

/// Values are those of the pattern that the tree was made for. All here throws std::bad_alloc.
class FrontFactor {
 public:
  using Numbers = std::vector<double>;
  using Tree = std::shared_ptr<const FrontTree>;

  /// Of (A + A^T) / 2, or null unless that is positive definite.
  static std::unique_ptr<FrontFactor> cholesky(const Context& ctx, Tree tree,
                                               const Numbers& values);
  /// Of an equilibrated A, with rows exchanged only among the pivots of a front. Null if that is
  /// not enough for an accurate result. It takes twice the memory.
  static std::unique_ptr<FrontFactor> lu(const Context& ctx, Tree tree, const Numbers& values);
  /// About the most that `cholesky` holds at once, with the fronts.
  static double bytes_for(const FrontTree& tree);

  virtual ~FrontFactor() = default;

  /// x = A^-1 x or A^-T x
  virtual void solve(bool transposed, double* x) const = 0;
  /// A^-T on the pattern.
  virtual Numbers inverse_entries(const Context& ctx) const = 0;
  /// (A^-1 G A^-1)^T on the pattern. `is_symmetric` speaks of G.
  virtual Numbers sandwich(const Context& ctx, const Numbers& g, bool is_symmetric) const = 0;

  /// log |det A|
  double log_determinant = 0;
};

}  // namespace spadix::detail
