// The products of a batch in one pass over the stored entries, on a CPU.
#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// y = alpha a x + beta y, and s_ij = alpha <u_i, x_j> + beta s_ij at the entries of `a`. A result
/// that is null is left out, and its other input is not read.
struct SweptProducts {
  Operand a;
  Array x;
  const Array* y;
  Array u;
  const Array* s;
  double alpha = 1;
  double beta = 0;
};

/// False, with nothing done, if another schedule suits the operands better.
bool try_sweep(const Context& ctx, const SweptProducts& in);

}  // namespace spadix::detail
