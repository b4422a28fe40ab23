#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// `spmm` for one column, on a CPU's schedule.
void spmv(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
          const Array& y);

}  // namespace spadix::detail
