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

/// c = alpha a b + beta c, for any strides. No extent is zero.
template <class Scalar>
void narrow_gemm(const Context& ctx, const DenseProduct<Scalar>& product);

}  // namespace spadix::detail
