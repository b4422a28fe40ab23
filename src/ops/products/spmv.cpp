// Chooses among the CPU's ways to multiply one column, once for each pattern.
#include <optional>
#include <spadix/backends/cpu/one_column.hpp>
#include <spadix/backends/cpu/one_column_scatter.hpp>
#include <spadix/formats/structure/row_plans.hpp>
#include <spadix/ops/products/spmv.hpp>

namespace spadix::detail {
namespace {

struct SpmvPlan {
  SpmvPlan(const Context& ctx, const Support& a, ScalarType type) {
    if (a.transposed && a.structure->kind == Structure::Kind::compressed) {
      if (scatter.emplace(ctx, *row_groups(ctx, a.flipped()), a.rows()).pays()) return;
      scatter.reset();
    }
    const auto plan = row_plan(ctx, a);
    if (!should_cut_rows(ctx, *plan, 1)) {
      rows.emplace(ctx, *plan, a.cols(), type);
      return;
    }
    const auto cut = cut_rows(ctx, a);
    pieces = cut->pieces.rows;
    rows.emplace(ctx, cut->pieces, a.cols(), type);
    joints.emplace(ctx, cut->joints, pieces, type, false);
  }

  std::optional<OneColumnScatter> scatter;
  std::optional<OneColumn> rows;
  /// If a row is too long for one thread, `rows` sums pieces, and this adds them up.
  std::optional<OneColumn> joints;
  Offset pieces = 0;
};

template <class Scalar>
void run_spmv(const Context& ctx, SpmvPlan& plan, ColumnUpdate<Scalar> update) {
  const char* label = "spadix::spmm::rows";
  if (plan.scatter) return plan.scatter->multiply(ctx, "spadix::spmm::columns", update);
  if (!plan.joints) return plan.rows->multiply(ctx, label, update);
  const ScalarType type = scalar_type_of<Scalar>();
  const Array sums = scratch_array(ctx, "spadix::spmm::pieces", type, 1, plan.pieces);
  plan.rows->multiply<Scalar>(
      ctx, label,
      {update.values, update.x, nullptr, nullptr, sums.as<Scalar>(), 1, 0, 0, update.x_stride});
  const Array ones = scratch_array(ctx, "spadix::spmm::ones", type, 1, plan.pieces);
  fill(ctx, ones, 1);
  update.values = ones.as<const Scalar>();
  update.x = sums.as<const Scalar>();
  update.x_stride = 1;
  plan.joints->multiply(ctx, label, update);
}

}  // namespace

void spmv(const Context& ctx, double alpha, const Operand& a, const Array& x, Addend u, Addend v,
          const Array& y) {
  if (y.rows == 0) return;
  const auto plan = a.support.structure->cached(
      ctx, [&] { return std::make_unique<SpmvPlan>(ctx, a.support, y.type); }, nullptr,
      {a.support.transposed, size_of(y.type), ctx.threads()});
  const Array values = contiguous(ctx, a.values);
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    run_spmv<Scalar>(
        ctx, **plan,
        {values.as<const Scalar>(), x.as<const Scalar>(), u.data<Scalar>(), v.data<Scalar>(),
         y.as<Scalar>(), static_cast<Scalar>(alpha), static_cast<Scalar>(u.factor),
         static_cast<Scalar>(v.factor), x.row_stride, y.row_stride});
  });
}

void spmv(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
          const Array& y) {
  const bool reads_y = y.type == ScalarType::float32 ? static_cast<float>(beta) != 0 : beta != 0;
  spmv(ctx, alpha, a, x, {beta, reads_y ? &y : nullptr}, {}, y);
}

}  // namespace spadix::detail
