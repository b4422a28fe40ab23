// The transposed product of a tall matrix. Its result is small, so each thread can add into a copy
// of its own while it reads the matrix and x in order, and the pattern needs no transpose.
#include <spadix/backends/cpu/column_schedule.hpp>
#include <spadix/formats/structure/row_plans.hpp>
#include <spadix/ops/products/complex_spmm_kernel.hpp>
#include <spadix/ops/products/products.hpp>

namespace spadix::detail {
namespace {

/// Null unless the result has wide rows, and the pattern suits panels and has come back.
std::shared_ptr<const ColumnPanels> panels_if_reused(const Context& ctx, const Structure& structure,
                                                     const RowPlan& plan,
                                                     const LongColumns& long_columns,
                                                     const Array& y) {
  if (y.cols * size_of(y.type) < least_panel_bytes || !ColumnPanels::suit(plan, y.rows))
    return nullptr;
  const auto panels = *structure.cached(
      ctx, [&] { return std::make_shared<ColumnPanels>(ctx, plan, y.rows, long_columns); }, nullptr,
      {ctx.threads(), size_of(y.type)});
  return panels->prepare(ctx, plan, long_columns) ? panels : nullptr;
}

}  // namespace

bool should_scatter(const Context& ctx, const Support& a, const Array& x) {
  if (!a.transposed || !x.has_unit_col_stride() ||
      !suits_column_sums(ctx, a.cols(), a.rows(), a.nnz(), x.cols, size_of(x.type))) {
    return false;
  }
  const auto plan = row_plan(ctx, a.flipped());
  return !plan->order && plan->is_scattered;
}

void spmm_scattered(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
                    const Array& y) {
  const auto plan = row_plan(ctx, a.support.flipped());
  const Array values = contiguous(ctx, a.values);
  const bool is_float = y.type == ScalarType::float32;
  const auto long_columns = a.support.structure->cached(
      ctx, [&] { return is_float ? LongColumns(ctx, *plan, y.rows) : LongColumns(); }, nullptr,
      {is_float ? ctx.threads() : 0});
  const auto panels = panels_if_reused(ctx, *a.support.structure, *plan, *long_columns, y);
  const ColumnPlan columns{*plan, *long_columns, panels.get(), y.rows};
  if constexpr (has_complex) {
    if (is_complex(values.type)) {
      return complex_spmm_by_columns(ctx, columns, alpha, {a.support, values, 2, a.conjugated}, x,
                                     beta, y);
    }
  }
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    sum_columns(ctx, "spadix::spmm::columns", columns, y.cols, x.strided<const Scalar>(),
                make_spmm<Scalar, false>(*plan, alpha, values, x, beta, y));
  });
}

}  // namespace spadix::detail
