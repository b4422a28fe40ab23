#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// A factor times an array, or nothing.
struct Addend {
  double factor = 0;
  const Array* array = nullptr;

  template <class Scalar>
  const Scalar* data() const {
    return array != nullptr ? array->as<const Scalar>() : nullptr;
  }
};

/// y = alpha a x + u + v, for an a in row order and contiguous arrays: a residual or a step of a
/// smoother. For one column it is one pass. y may be u's array, but not x or v's.
void spmm_update(const Context& ctx, double alpha, const Operand& a, const Array& x, Addend u,
                 Addend v, const Array& y);

}  // namespace spadix::detail
