#pragma once

#include <spadix/ops/products/spmm_update.hpp>

namespace spadix::detail {

/// `spmm` for one column, on a CPU's schedule.
void spmv(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
          const Array& y);

/// The same for `spmm_update`.
void spmv(const Context& ctx, double alpha, const Operand& a, const Array& x, Addend u, Addend v,
          const Array& y);

}  // namespace spadix::detail
