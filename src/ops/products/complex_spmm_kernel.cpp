// The kernel of spmm_kernel.hpp for complex values, on the parts of x and y as real columns.
#include <spadix/backends/cpu/complex_tile.hpp>
#include <spadix/backends/row_schedule.hpp>
#include <spadix/ops/products/spmm_kernel.hpp>

namespace spadix::detail {
namespace {

/// A CPU's tile applies `sign` once for a row, and a GPU's needs it in each factor.
template <class T, bool permuted, Schedule schedule>
struct ComplexSpmm {
  using Scalar = T;
  using Factor = ComplexFactor<Scalar>;

  const Index* columns;
  const Offset* order;
  const Scalar* values;
  Strided<const Scalar> x;
  Strided<Scalar> y;
  Scalar alpha;
  Scalar beta;
  Scalar sign;  // of the values' imaginary parts

  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void add_entry(const Tile& tile, typename Tile::Sum& sum,
                                             Offset p) const {
    const Scalar* value = values + 2 * (permuted ? read_only(order + p) : p);
    Factor factor{read_only(value), read_only(value + 1)};
    if constexpr (schedule == Schedule::teams) factor.im *= sign;
    tile.add_scaled(sum, factor, x.row(read_only(columns + p)));
  }

  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void finish_row(const Tile& tile, const typename Tile::Sum& sum,
                                              Offset row) const {
    const StridedRow<Scalar> target{y.row(row).data, 1};
    if constexpr (schedule == Schedule::teams) {
      tile.blend(target, alpha, sum, beta);
    } else {
      tile.blend(target, alpha, tile.joined(sum, sign), beta);
    }
  }

  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void look_ahead(const Tile& tile, Offset p) const {
    if (permuted) prefetch(values + 2 * order[p]);
    tile.prefetch(x.row(columns[p]));
  }

  ComplexSpmm from_column(Offset j) const {
    return {columns, order, values, x.from_column(j), y.from_column(j), alpha, beta, sign};
  }
};

template <class Scalar, bool permuted>
void run_complex_spmm(const Context& ctx, const RowPlan& plan, double alpha, const Operand& a,
                      const Array& x, double beta, const Array& y) {
  const char* label = "spadix::spmm::complex_rows";
  const auto real = make_spmm<Scalar, permuted>(plan, alpha, a.values, x, beta, y);
  const Scalar sign = a.conjugated ? -1 : 1;
  const RowAccess access = access_of(plan, x, beta, y);
  if (ctx.schedule() == Schedule::teams) {
    const ComplexSpmm<Scalar, permuted, Schedule::teams> kernel{
        real.columns, real.order, real.values, real.x, real.y, real.alpha, real.beta, sign};
    sum_complex_rows_by_teams(ctx, label, plan, y.cols, access, kernel);
  } else {
    const ComplexSpmm<Scalar, permuted, Schedule::tiles> kernel{
        real.columns, real.order, real.values, real.x, real.y, real.alpha, real.beta, sign};
    sum_rows_by_tiles(ctx, label, plan, y.cols, access, kernel);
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

}  // namespace spadix::detail
