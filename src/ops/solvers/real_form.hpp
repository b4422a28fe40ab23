// The solvers are real. A complex system of order n is its real form of order 2n, in which each
// entry is the block [[re, -im], [im, re]] and each row of a vector is a row of real parts followed
// by one of imaginary parts. The real form's transpose is that of A^H, so a Hermitian matrix has a
// symmetric one. All that is not inline is in complex_real_form.cpp.
#pragma once

#include <spadix/ops/solvers/preconditioning.hpp>
#include <spadix/ops/solvers/profile.hpp>

namespace spadix::detail {

/// Of vectors in real form: the real parts for 0, and the imaginary parts for 1.
inline Array rows_of_part(Array pairs, int part) {
  if (pairs.size() > 0)
    pairs.data = pairs.as<char>() + part * pairs.row_stride * size_of(pairs.type);
  pairs.rows /= 2;
  pairs.row_stride *= 2;
  return pairs;
}

/// to = i from, for vectors in real form that lie apart.
inline void times_i(const Context& ctx, const Array& from, const Array& to) {
  axpby(ctx, -1, rows_of_part(from, 1), 0, rows_of_part(to, 0));
  copy(ctx, rows_of_part(from, 0), rows_of_part(to, 1));
}

/// A row in which real and imaginary parts take turns, or a batch of them, as complex numbers.
Array as_complex_values(const Context& ctx, const Array& pairs);

/// The real form's pattern for one that is `in_row_order`, and may have any shape. It is kept with
/// that one. For an entry p in a row that has the entries [begin, end), the upper half of its block
/// starts at 2 (begin + p), and the lower half at 2 (end + p).
Support real_pattern(const Context& ctx, const Support& support);

/// The real form of one complex matrix. Both are `in_row_order`.
Operand real_form(const Context& ctx, const Operand& a);

/// The profile of `real`, the real form of `a`, with the diagonal and its dominance taken from the
/// moduli. Fences.
MatrixProfile complex_profile(const Context& ctx, const Operand& a, const Operand& real);

/// A real form with each complex row divided by the phase of its diagonal entry or, where that is
/// zero or absent, of an estimate of its pivot. Jacobi and ILU then pivot on the moduli, and so are
/// those of the complex matrix.
struct TurnedRows {
  TurnedRows(const Context& ctx, const Operand& given);

  Operand matrix;
  Array phases;  // in real form
};

/// A preconditioner for a matrix, given one for it with its rows turned.
class TurnedPreconditioning final : public Preconditioning {
 public:
  TurnedPreconditioning(std::shared_ptr<const Preconditioning> inner, Array phases);

  void apply(const Context& ctx, bool transposed, const Array& r, const Array& z) const override;
  const Preconditioning& innermost() const override { return *inner_; }

 private:
  std::shared_ptr<const Preconditioning> inner_;
  Array phases_;
};

}  // namespace spadix::detail
