#pragma once

#include <spadix/formats/structure/array.hpp>

namespace spadix::detail {

/// c = alpha a b + beta c for dense arrays of any strides. Its adjoints are the products
/// da = dc b^T and db = a^T dc. Any of the three may be a batch. An input of one member serves for
/// all, and a `c` of one member takes the sum over them.
void gemm(const Context& ctx, double alpha, const Array& a, const Array& b, double beta,
          const Array& c);

}  // namespace spadix::detail
