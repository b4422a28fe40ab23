#pragma once

#include <spadix/formats/structure/array.hpp>

namespace spadix::detail {

/// c = alpha a b + beta c for dense arrays of any strides. Its adjoints are the products
/// da = dc b^T and db = a^T dc.
void gemm(const Context& ctx, double alpha, const Array& a, const Array& b, double beta,
          const Array& c);

}  // namespace spadix::detail
