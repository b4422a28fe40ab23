// The matrices of A v = w M v, as the eigensolvers see them: checked, exactly symmetric, in double
// and in real form, and scaled by powers of two so that their entries are near 1.
#pragma once

#include <cmath>
#include <optional>
#include <spadix/ops/implicit/tall_blocks.hpp>
#include <spadix/ops/solvers/linear_system.hpp>

namespace spadix::detail {

template <class... Parts>
[[noreturn]] void fail_eigen(const char* op, const Parts&... parts) {
  throw SolveFailure(join("spadix::", op, ": ", parts...));
}

/// What the rows tell of the eigenvalues. A row's size is the sum of A's magnitudes over M's
/// diagonal entry.
struct SpectrumBounds {
  /// Gershgorin's. They are infinite where M's diagonal does not dominate enough.
  double lower = INFINITY;
  double upper = -HUGE_VAL;
  /// Of the ratios of the diagonals, which lie within the spectrum.
  double least_ratio = INFINITY;
  double largest_ratio = -HUGE_VAL;
  /// Of the rows that are not zero, or 1.
  double least_size = 1;
  double median_size = 1;
  double largest_size = 0;
};

/// Of the terms that make up A x - w M x, for a column with x^T M x = 1.
struct TermSizes {
  /// The length of (|A| + |w| |M|) |x|, in the norm for residuals.
  Reals lengths;
  /// |x|^T (|A| + |w| |M|) |x|
  Reals energies;
};

struct Pencil {
  /// For at least one row. Throws SolveFailure for an entry that is not finite, a matrix that is
  /// not symmetric, or an M that is not positive definite.
  Pencil(const Context& ctx, const char* op, const Operand& given_a,
         const std::optional<Operand>& given_m);

  Offset rows() const { return a.rows(); }
  /// The caller's eigenvalues over its own.
  double unit() const { return a_unit / m_unit; }
  const Operand* mass() const { return m ? &*m : nullptr; }

  /// Makes the largest eigenvalues the smallest.
  void negate(const Context& ctx);

  /// A - shift M, with each diagonal entry raised by `lift` times the size of its terms.
  Operand shifted(const Context& ctx, double shift, double lift) const;

  /// M x, in `room`, or else x itself.
  Array times_mass(const Context& ctx, const Array& x, const Array& room) const;

  /// Those that `pencil_residuals` gives.
  Reals residuals(const Context& ctx, const Array& x, const Reals& w) const;
  TermSizes term_sizes(const Context& ctx, const Array& x, const Reals& w) const;

  Operand a;
  std::optional<Operand> m;
  /// Of the norm for residuals: the inverse of M's diagonal, or null.
  Array weights;
  SpectrumBounds bounds;
  /// 2 for a real form, in which each eigenvalue is there twice.
  int parts;
  /// Of the values as they were given.
  ScalarType precision;
  /// The caller's matrices are these times `a` and `m`.
  double a_unit = 1;
  double m_unit = 1;
};

}  // namespace spadix::detail
