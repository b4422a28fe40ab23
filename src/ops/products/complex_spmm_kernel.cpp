#include <spadix/backends/cpu/column_schedule.hpp>
#include <spadix/backends/cpu/complex_tile.hpp>
#include <spadix/backends/row_schedule.hpp>
#include <spadix/ops/products/complex_spmm_kernel.hpp>

namespace spadix::detail {
namespace {

template <class Scalar, bool permuted>
void run_complex_spmm(const Context& ctx, const RowPlan& plan, double alpha, const Operand& a,
                      const Array& x, double beta, const Array& y) {
  const char* label = "spadix::spmm::complex_rows";
  const auto reals = make_spmm<Scalar, permuted>(plan, alpha, a.values, x, beta, y);
  const Scalar sign = a.conjugated ? -1 : 1;
  const RowAccess access = access_of(plan, x, beta, y);
  if (ctx.schedule() == Schedule::teams) {
    sum_complex_rows_by_teams(ctx, label, plan, y.cols, access,
                              ComplexSpmm<Scalar, permuted, false>{reals, sign});
  } else {
    sum_rows_by_tiles(ctx, label, plan, y.cols, access,
                      ComplexSpmm<Scalar, permuted, true>{reals, sign});
  }
}

}  // namespace

void complex_spmm_by_plan(const Context& ctx, const RowPlan& plan, double alpha, const Operand& a,
                          const Array& x, double beta, const Array& y) {
  const Operand packed{a.support, contiguous(ctx, a.values), a.rank, a.conjugated};
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    (plan.order ? run_complex_spmm<Scalar, true>
                : run_complex_spmm<Scalar, false>)(ctx, plan, alpha, packed, x, beta, y);
  });
}

void complex_spmm_by_columns(const Context& ctx, const ColumnPlan& plan, double alpha,
                             const Operand& a, const Array& x, double beta, const Array& y) {
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const ComplexSpmm<Scalar, false, false> kernel{
        make_spmm<Scalar, false>(plan.rows, alpha, a.values, x, beta, y),
        static_cast<Scalar>(a.conjugated ? -1 : 1)};
    sum_columns<TurningTiles>(ctx, "spadix::spmm::complex_columns", plan, y.cols,
                              x.strided<const Scalar>(), kernel);
  });
}

}  // namespace spadix::detail
