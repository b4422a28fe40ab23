#include <spadix/backends/cpu/one_column.hpp>
#include <spadix/formats/structure/row_plans.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/products/spmm_kernel.hpp>
#include <spadix/ops/products/spmv.hpp>

namespace spadix::detail {
namespace {

void spmv_by_plan(const Context& ctx, const RowPlan& plan, double alpha, const Array& values,
                  const Array& x, double beta, const Array& y) {
  const char* label = "spadix::spmm::rows";
  const Array own = contiguous(ctx, values);
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    if (plan.order)
      return sum_one_column(ctx, label, plan,
                            make_spmm<Scalar, true>(plan, alpha, own, x, beta, y));
    sum_one_column(ctx, label, plan, make_spmm<Scalar, false>(plan, alpha, own, x, beta, y));
  });
}

}  // namespace

void spmv(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
          const Array& y) {
  if (should_scatter(ctx, a.support, x)) return spmm_scattered(ctx, alpha, a, x, beta, y);
  const auto plan = row_plan(ctx, a.support);
  if (!should_cut_rows(ctx, *plan, 1)) return spmv_by_plan(ctx, *plan, alpha, a.values, x, beta, y);
  const auto cut = cut_rows(ctx, a.support);
  const Array sums = scratch_array(ctx, "spadix::spmm::pieces", y.type, cut->pieces.rows, 1);
  spmv_by_plan(ctx, cut->pieces, 1, a.values, x, 0, sums);
  const Array ones = scratch_array(ctx, "spadix::spmm::ones", y.type, 1, sums.rows);
  fill(ctx, ones, 1);
  spmv_by_plan(ctx, cut->joints, alpha, ones, sums, beta, y);
}

}  // namespace spadix::detail
