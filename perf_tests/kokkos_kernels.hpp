#pragma once

#include <functional>
#include <spadix/formats/csr.hpp>

namespace perf {

using Product = std::function<void(const spadix::Dense<float>& x, const spadix::Dense<float>& y)>;

/// y = A x or y = A^T x by KokkosSparse::spmv, on a copy of A with 32-bit offsets.
Product kokkos_kernels_product(const spadix::Csr<float>& A, bool transposed);

}  // namespace perf
