// Softmax over the stored entries of each row, and its adjoint. All the arrays are 1 x nnz, or
// batches of that, in which an input may have one member for all. The results are contiguous.
// The cost follows the rows too, so a hypersparse pattern should come without its empty ones.
#pragma once

#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// p = exp(x - max x) / sum, where a row of -inf gives zeros.
void row_softmax(const Context& ctx, const Support& rows, const Array& x, const Array& p);

/// dx = p (g - <g, p>), but nothing comes of an entry whose g or p is 0.
void row_softmax_adjoint(const Context& ctx, const Support& rows, const Array& g, const Array& p,
                         const Array& dx);

/// The same on a block of rows in stored order, for a host's kernel. The arrays are indexed by
/// position.
template <class Scalar>
void softmax_block(const Context& ctx, const RowBlock& block, const Scalar* x, Scalar* p);
template <class Scalar>
void softmax_adjoint_block(const Context& ctx, const RowBlock& block, const Scalar* g,
                           const Scalar* p, Scalar* dx);

}  // namespace spadix::detail
