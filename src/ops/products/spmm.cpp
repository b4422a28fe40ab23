#include <spadix/backends/row_schedule.hpp>
#include <spadix/formats/structure/row_plans.hpp>
#include <spadix/ops/products/complex_products.hpp>
#include <spadix/ops/products/gemm.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/products/spmm_kernel.hpp>
#include <spadix/ops/products/spmv.hpp>

namespace spadix::detail {
namespace {

template <class Scalar, bool permuted>
void run_spmm(const Context& ctx, const RowPlan& plan, double alpha, const Array& values,
              const Array& x, double beta, const Array& y) {
  sum_rows(ctx, "spadix::spmm::rows", plan, y.cols, access_of(plan, x, beta, y),
           make_spmm<Scalar, permuted>(plan, alpha, values, x, beta, y));
}

void spmm_by_plan(const Context& ctx, const RowPlan& plan, double alpha, const Operand& a,
                  const Array& x, double beta, const Array& y) {
  if constexpr (has_complex) {
    if (is_complex(a.values.type)) return complex_spmm_by_plan(ctx, plan, alpha, a, x, beta, y);
  }
  const Array packed = contiguous(ctx, a.values);
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    (plan.order ? run_spmm<Scalar, true> : run_spmm<Scalar, false>)(ctx, plan, alpha, packed, x,
                                                                    beta, y);
  });
}

/// The pieces of the rows are summed side by side, and then joined.
void spmm_cut_rows(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
                   const Array& y) {
  const auto cut = cut_rows(ctx, a.support);
  const Offset count = cut->pieces.rows;
  const Array sums = scratch_array(ctx, "spadix::spmm::pieces", y.type, count, y.cols);
  spmm_by_plan(ctx, cut->pieces, 1, a, x, 0, sums);
  const Array ones = scratch_array(ctx, "spadix::spmm::ones", y.type, 1, count);
  fill(ctx, ones, 1);
  spmm_by_plan(ctx, cut->joints, alpha, {{}, ones}, sums, beta, y);
}

/// Whole rows are a placement times a dense block, so most of the work is a dense product.
void spmm_whole_rows(const Context& ctx, double alpha, const Operand& a, const Array& x,
                     double beta, const Array& y) {
  const Operand placement = placement_of(ctx, a);
  const Array block = block_of(ctx, a);
  const Array listed = scratch_array(ctx, "spadix::spmm::listed_rows", y.type, block.rows, y.cols);
  if (a.support.transposed) {
    spmm(ctx, 1, placement.transposed(), x, 0, listed);
    gemm(ctx, alpha, block.transposed(), listed, beta, y);
  } else {
    gemm(ctx, 1, block, x, 0, listed);
    spmm(ctx, alpha, placement, listed, beta, y);
  }
}

}  // namespace

template <class Scalar>
void sum_rows_of_block(const Context& ctx, const Spmm<Scalar, false>& kernel, const RowBlock& block,
                       Offset width) {
  RowAccess access;
  access.replaces = kernel.beta == 0 && kernel.y.col_stride == 1;
  sum_block_by_tiles(ctx, kernel, block, width, access, nullptr);
}
template void sum_rows_of_block(const Context&, const Spmm<float, false>&, const RowBlock&, Offset);
template void sum_rows_of_block(const Context&, const Spmm<double, false>&, const RowBlock&,
                                Offset);

void spmm_by_rows(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
                  const Array& y) {
  const auto plan = row_plan(ctx, a.support);
  if (should_cut_rows(ctx, *plan, y.cols)) return spmm_cut_rows(ctx, alpha, a, x, beta, y);
  spmm_by_plan(ctx, *plan, alpha, a, x, beta, y);
}

void spmm(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
          const Array& y) {
  if (y.size() == 0) return;
  if constexpr (has_complex) {
    if (any_complex(a.values, x, y)) return complex_spmm(ctx, alpha, a, {{}, x}, beta, y);
  }
  if (!a.support) return gemm(ctx, alpha, a.values, x, beta, y);
  if (a.support.is_whole_rows()) return spmm_whole_rows(ctx, alpha, a, x, beta, y);
  if (y.cols == 1 && ctx.schedule() == Schedule::tiles) return spmv(ctx, alpha, a, x, beta, y);

  // A GPU's lanes would each write a memory sector of their own.
  if (ctx.schedule() == Schedule::teams && ctx.tuning().direct == 0 && y.cols >= 8 &&
      !y.has_unit_col_stride()) {
    const Array by_rows = scratch_array(ctx, "spadix::spmm::by_rows", y.type, y.rows, y.cols);
    spmm(ctx, alpha, a, x, 0, by_rows);
    return axpby(ctx, 1, by_rows, beta, y);
  }
  const Array rows = packed_rows(ctx, x, a.support.nnz());
  if (should_scatter(ctx, a.support, rows)) return spmm_scattered(ctx, alpha, a, rows, beta, y);
  spmm_by_rows(ctx, alpha, a, rows, beta, y);
}

}  // namespace spadix::detail
