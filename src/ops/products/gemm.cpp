#include <spadix/backends/primitives/blas.hpp>
#include <spadix/error.hpp>
#include <spadix/ops/products/gemm.hpp>

namespace spadix::detail {
namespace {

Array packed(const Context& ctx, const Array& a) {
  return a.transposed().is_contiguous() ? a : contiguous(ctx, a);
}

}  // namespace

void gemm(const Context& ctx, double alpha, const Array& a, const Array& b, double beta,
          const Array& c) {
  if (c.size() == 0) return;
  if (a.cols == 0) return scale(ctx, beta, c);
  if (c.rows > max_extent || c.cols > max_extent || a.cols > max_extent) {
    fail("matmul", "the product of ", a.rows, " x ", a.cols, " and ", b.rows, " x ", b.cols,
         " has an extent above ", max_extent);
  }
  if (c.is_contiguous()) {
    const Array left = packed(ctx, a);
    const Array right = packed(ctx, b);
    blas_gemm(ctx, c.type, c.rows, a.cols, c.cols, alpha, {left.data, !left.is_contiguous()},
              {right.data, !right.is_contiguous()}, beta, c.data);
  } else if (c.transposed().is_contiguous()) {
    gemm(ctx, alpha, b.transposed(), a.transposed(), beta, c.transposed());
  } else {
    const Array product = scratch_array(ctx, "spadix::gemm::product", c.type, c.rows, c.cols);
    gemm(ctx, 1, a, b, 0, product);
    axpby(ctx, alpha, product, beta, c);
  }
}

}  // namespace spadix::detail
