// The sparse products on a block of rows in stored order, for a host's kernel to call. They run on
// the calling thread.
#pragma once

#include <spadix/ops/products/spmm_kernel.hpp>

namespace spadix::detail {

/// All are indexed as the whole arrays would be, and dense rows are contiguous.
template <class Scalar>
struct ProductOperands {
  const RowPlan* plan;
  const Index* rows;  // of each entry; unused for a width that `fits_one_tile`
  Offset width;
  Strided<const Scalar> right;
  Strided<const Scalar> left = {};
  Scalar* dots = nullptr;
  const Scalar* values = nullptr;
  Strided<Scalar> y = {};
};

/// dots_p = <left_i, right_j>. They are overwritten up to `limit`, which is past the block.
template <class Scalar>
void sddmm_block(const Context& ctx, const RowBlock& block, Offset limit,
                 const ProductOperands<Scalar>& in);

/// y_i = sum_p values_p right_j.
template <class Scalar>
void spmm_block(const Context& ctx, const RowBlock& block, const ProductOperands<Scalar>& in);

/// Both, with one load of each right row, for a width that `can_share_loop`.
template <class Scalar>
void spmm_and_sddmm_block(const Context& ctx, const RowBlock& block,
                          const ProductOperands<Scalar>& in);

/// Of a kernel that reads the rows of `right` in the order of the entries.
inline RowAccess reads_of(const RowPlan& plan, const Array& right) {
  return access_of(plan, right, 1, right);  // with a beta of 1, nothing is said of an output
}

}  // namespace spadix::detail
