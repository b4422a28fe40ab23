#include <algorithm>
#include <spadix/backends/cpu/narrow_gemm.hpp>
#include <spadix/backends/primitives/blas.hpp>
#include <spadix/backends/primitives/chains.hpp>
#include <spadix/error.hpp>
#include <spadix/ops/products/batched_gemm.hpp>
#include <spadix/ops/products/gemm.hpp>

namespace spadix::detail {
namespace {

Array packed(const Context& ctx, const Array& a) {
  return a.transposed().is_contiguous() ? a : contiguous(ctx, a);
}

/// c = alpha a b + beta c, over a range of the inner index. `c` is contiguous.
void in_one_call(const Context& ctx, double alpha, const Array& a, const Array& b, double beta,
                 const Array& c, Offset first, Offset terms) {
  blas_gemm(ctx, c.type, c.rows, a.cols, c.cols, first, terms, alpha, {a.data, !a.is_contiguous()},
            {b.data, !b.is_contiguous()}, beta, c.data);
}

/// A BLAS adds hundreds of floats, or all of them, one after another, and may add each straight to
/// c. So on a CPU it computes one chain at a time into an array of its own.
void in_chains(const Context& ctx, double alpha, const Array& a, const Array& b, double beta,
               const Array& c) {
  constexpr Offset group = chains_in_float * longest_chain;
  const Array chain = scratch_array(ctx, "spadix::gemm::chain", c.type, c.rows, c.cols);
  Array total;
  for (Offset first = 0; first < a.cols; first += group) {
    for (Offset k = first; k < std::min(first + group, a.cols); k += longest_chain) {
      const bool starts = k == first && (first > 0 || beta == 0);
      in_one_call(ctx, alpha, a, b, 0, starts ? c : chain, k, std::min(longest_chain, a.cols - k));
      if (!starts) axpby(ctx, 1, chain, k == 0 ? beta : 1, c);
    }
    if (a.cols <= group) return;
    first == 0 ? void(total = in_double(ctx, c)) : axpby(ctx, 1, in_double(ctx, c), 1, total);
  }
  copy(ctx, total, c);
}

/// On a GPU so many calls would cost more than a product in double does.
void in_wide_panels(const Context& ctx, double alpha, const Array& a, const Array& b, double beta,
                    const Array& c) {
  const Offset panel = std::max(longest_chain, (Offset{1} << 24) / (c.rows + c.cols));
  const Array total =
      beta == 0 ? scratch_array(ctx, "spadix::gemm::total", ScalarType::float64, c.rows, c.cols)
                : in_double(ctx, c);
  for (Offset first = 0; first < a.cols; first += panel) {
    const Offset terms = std::min(panel, a.cols - first);
    gemm(ctx, alpha, in_double(ctx, a.columns(first, terms)),
         in_double(ctx, b.transposed().columns(first, terms).transposed()), first == 0 ? beta : 1,
         total);
  }
  copy(ctx, total, c);
}

/// Whether the result has few columns, and there are enough rows to repay copying b. The columns of
/// a wide transposed `a` would evict each other from the caches.
bool suits_narrow_gemm(const Context& ctx, const Array& a, const Array& c) {
  constexpr Offset few_columns = 128;  // at twice that a BLAS is as fast
  constexpr Offset short_stride = 256;
  return ctx.schedule() == Schedule::tiles && c.rows >= 4 && c.cols >= 2 && c.cols <= few_columns &&
         (a.col_stride <= short_stride || a.cols <= 8);
}

void by_narrow_kernel(const Context& ctx, double alpha, const Array& a, const Array& b, double beta,
                      const Array& c) {
  with_scalar(c.type, [&](auto zero) {
    using Scalar = decltype(zero);
    narrow_gemm<Scalar>(
        ctx, {c.rows, a.cols, c.cols, static_cast<Scalar>(alpha), a.strided<const Scalar>(),
              b.strided<const Scalar>(), static_cast<Scalar>(beta), c.strided<Scalar>()});
  });
}

}  // namespace

void gemm(const Context& ctx, double alpha, const Array& a, const Array& b, double beta,
          const Array& c) {
  if (c.size() == 0) return;
  if (a.members != 1 || b.members != 1 || c.members != 1)
    return batched_gemm(ctx, alpha, a, b, beta, c);
  if (a.cols == 0) return scale(ctx, beta, c);
  if (c.rows > max_extent || c.cols > max_extent || a.cols > max_extent) {
    fail("matmul", "the product of ", a.rows, " x ", a.cols, " and ", b.rows, " x ", b.cols,
         " has an extent above ", max_extent);
  }
  if (c.has_unit_col_stride() && suits_narrow_gemm(ctx, a, c)) {
    by_narrow_kernel(ctx, alpha, a, b, beta, c);
  } else if (c.is_contiguous()) {
    const Array left = packed(ctx, a);
    const Array right = packed(ctx, b);
    if (c.type != ScalarType::float32 || a.cols <= longest_chain) {
      in_one_call(ctx, alpha, left, right, beta, c, 0, a.cols);
    } else {
      (ctx.schedule() == Schedule::tiles ? in_chains : in_wide_panels)(ctx, alpha, left, right,
                                                                       beta, c);
    }
  } else if (c.transposed().is_contiguous()) {
    gemm(ctx, alpha, b.transposed(), a.transposed(), beta, c.transposed());
  } else {
    const Array product = scratch_array(ctx, "spadix::gemm::product", c.type, c.rows, c.cols);
    gemm(ctx, 1, a, b, 0, product);
    axpby(ctx, alpha, product, beta, c);
  }
}

}  // namespace spadix::detail
