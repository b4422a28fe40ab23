#pragma once

#include <spadix/formats/structure/array.hpp>

namespace spadix::detail {

/// `gemm`, where some operand is a batch and `c` is not empty.
void batched_gemm(const Context& ctx, double alpha, const Array& a, const Array& b, double beta,
                  const Array& c);

}  // namespace spadix::detail
