#include <spadix/backends/cpu/one_column_update.hpp>
#include <spadix/backends/gpu/row_schedule.hpp>
#include <spadix/formats/structure/row_plans.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/products/spmv.hpp>

namespace spadix::detail {
namespace {

template <class T>
struct SpmvUpdate {
  using Scalar = T;

  const Index* columns;
  ColumnUpdate<Scalar> update;

  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void add_entry(const Tile& tile, typename Tile::Sum& sum,
                                             Offset p) const {
    tile.add_scaled(sum, read_only(update.values + p),
                    StridedRow<const Scalar>{update.x + read_only(columns + p), 1});
  }

  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void finish_row(const Tile& tile, const typename Tile::Sum& sum,
                                              Offset row) const {
    Scalar total = 0;
    tile.blend(StridedRow<Scalar>{&total, 1}, 1, sum, 0);
    update.finish(row, total);
  }

  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void look_ahead(const Tile& /*tile*/, Offset /*p*/) const {}
};

}  // namespace

void spmm_update(const Context& ctx, double alpha, const Operand& a, const Array& x, Addend u,
                 Addend v, const Array& y) {
  if (y.cols == 1 && ctx.schedule() == Schedule::tiles) return spmv(ctx, alpha, a, x, u, v, y);
  const auto plan = row_plan(ctx, a.support);
  if (y.cols != 1 || should_cut_rows(ctx, *plan, 1)) {
    const bool in_place = u.array != nullptr && u.array->data == y.data;
    spmm(ctx, alpha, a, x, in_place ? u.factor : 0, y);
    if (u.array != nullptr && !in_place) axpby(ctx, u.factor, *u.array, 1, y);
    if (v.array != nullptr) axpby(ctx, v.factor, *v.array, 1, y);
    return;
  }
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const SpmvUpdate<Scalar> kernel{
        plan->columns.get(),
        {a.values.as<const Scalar>(), x.as<const Scalar>(), u.data<Scalar>(), v.data<Scalar>(),
         y.as<Scalar>(), static_cast<Scalar>(alpha), static_cast<Scalar>(u.factor),
         static_cast<Scalar>(v.factor)}};
    if (plan->rows > 0)
      sum_rows_in_packs<1, 1, 2>(ctx, "spadix::spmm::update", *plan, 1, {}, kernel);
  });
}

}  // namespace spadix::detail
