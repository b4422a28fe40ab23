// The vector space and the operator with which the solvers run over several ranks.
#pragma once

#include <spadix/dist/products.hpp>
#include <spadix/ops/solvers/linear_system.hpp>

namespace spadix::detail {

class SpreadVectors final : public VectorSpace {
 public:
  /// A vector has `per_row` elements for each row of the matrix.
  SpreadVectors(const Context& its_ctx, ScalarType its_type, const Halo& halo, Offset per_row = 1)
      : VectorSpace(its_ctx, its_type, halo.own_rows * per_row), halo_(halo), per_row_(per_row) {
    parts = halo.parts;
  }

  Offset dimension() const override { return halo_.rows * per_row_; }
  Offset longest_share() const override { return halo_.most_own_rows * per_row_; }
  void add_shares(const Array& sums) const override { halo_.group->add_up(ctx, sums); }
  void maximize_shares(std::vector<double>& peaks) const override;
  std::optional<Offset> first_coordinate(Offset element) const override;

 private:
  const Halo& halo_;
  Offset per_row_;
};

/// A or A^T.
class SpreadRows final : public LinearOperator {
 public:
  SpreadRows(const Context& ctx, const Halo& halo, const Array& values, bool transposed)
      : ctx_(ctx),
        halo_(halo),
        values_(ctx, halo, contiguous(ctx, values)),
        transposed_(transposed) {}

  void apply(const Array& x, const Array& y) const override { multiply(values_, x, y); }
  void apply_symmetric(const Array& x, const Array& y) const override {
    halo_spmm(ctx_, halo_, values_, x, y);
  }
  void apply_magnitudes(const Array& x, const Array& y) const override;
  void exact_residual(const Array& b, const Array& x, const Array& r) const override;
  Array values() const override { return values_.all; }
  std::optional<Array> diagonal() const override;

  /// The rank's diagonal block of A, never transposed. With `only_diagonal`, the rest may be
  /// absent.
  Operand block(bool only_diagonal) const;
  /// A v - A^T v, for a v that looks random and has magnitudes up to 1.
  Array asymmetry() const;

 private:
  void multiply(const HaloValues& values, const Array& x, const Array& y) const {
    (transposed_ ? halo_spmm_transposed : halo_spmm)(ctx_, halo_, values, x, y);
  }

  Context ctx_;
  const Halo& halo_;
  HaloValues values_;
  bool transposed_;
};

}  // namespace spadix::detail
