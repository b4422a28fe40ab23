// Fits by a factorization of a tall matrix T with even columns, for those that an iteration finds
// too hard. The factors only propose corrections: residuals are summed in extended precision, so a
// result has all the digits of double if the corrections shrink at all.
#pragma once

#include <functional>
#include <optional>
#include <spadix/ops/implicit/null_space.hpp>

namespace spadix::detail {

class FitFactors {
 public:
  /// By a dense triangle, at any rank. With `is_uneven`, the null vectors are refined too.
  static FitFactors dense(const Context& ctx, const ScaledMatrix& even, double cutoff,
                          bool is_uneven);

  /// By the direct solver on [[a I, T], [T^T, 0]]. None unless the rank is full, but for columns of
  /// zeros, and the factors are good enough.
  static std::optional<FitFactors> sparse(const Context& ctx, const ScaledMatrix& even,
                                          double cutoff);
  /// Infinite in a build without that solver.
  static double sparse_flops(const Context& ctx, const Support& tall);

  /// Moves x to a minimizer of |T x - b| or, with `is_wide`, to the solution of T^T x = b that is
  /// nearest. Returns the last correction's relative size.
  double refine(const Context& ctx, bool is_wide, const Array& b, const Array& x) const;

  const char* method = "";
  /// Columns of zeros do not count.
  bool has_dependent_columns = false;
  NullSpace null_space;

 private:
  /// Whether a random vector is recovered from its image, and no singular value is under the
  /// cutoff.
  bool has_full_rank(const Context& ctx, const Array& scales, double cutoff) const;

  Operand tall_;
  /// Near (T^T T)^-1 s.
  std::function<Array(const Context&, const Array& s)> inverse_;
};

}  // namespace spadix::detail
