// A CPU's dense product for results with few columns, as in a network's layers and their adjoints.
// A BLAS spends as long on copying such operands as on multiplying them, and must be called once
// for each chain of a float sum.
#pragma once

#include <spadix/backends/runtime/context.hpp>
#include <spadix/backends/runtime/strided.hpp>

namespace spadix::detail {

template <class Scalar>
struct DenseProduct {
  Offset rows;
  Offset inner;
  Offset cols;
  Scalar alpha;
  Strided<const Scalar> a;
  Strided<const Scalar> b;
  Scalar beta;
  Strided<Scalar> c;
};

/// How many such products there are, and how far each operand moves from one to the next.
struct ProductBatch {
  Offset members = 1;
  Offset a_stride = 0;
  Offset b_stride = 0;
  Offset c_stride = 0;
};

/// c = alpha a b + beta c, for any strides. No extent is zero.
template <class Scalar>
void narrow_gemm(const Context& ctx, const DenseProduct<Scalar>& product,
                 const ProductBatch& batch = {});

/// The same on the calling thread, for a chunk within a parallel loop.
void narrow_gemm_here(const Context& ctx, const DenseProduct<double>& product);

}  // namespace spadix::detail
