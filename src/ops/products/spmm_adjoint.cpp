// Both adjoints of SpMM read the same row of the cotangent for each entry, so one pass serves them.
#include <spadix/backends/cpu/fused_schedule.hpp>
#include <spadix/formats/structure/row_plans.hpp>
#include <spadix/ops/products/block_products.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/products/spmm_kernel.hpp>

namespace spadix::detail {
namespace {

/// `order` may be null. Beside two products an entry, to ask costs less than a second copy of the
/// code does.
template <class Scalar>
struct SpmmAndSddmm : Spmm<Scalar, false> {
  using Product = Spmm<Scalar, false>;

  Strided<const Scalar> u;
  Scalar* sampled;

  Offset stored(Offset p) const { return this->order != nullptr ? this->order[p] : p; }
  template <class Tile>
  [[gnu::always_inline]] void add_entry(const Tile& tile, typename Tile::Sum& sum, Offset p) const {
    Product::add_entry(tile, sum, stored(p), this->columns[p]);
  }
  template <class Tile>
  [[gnu::always_inline]] void look_ahead(const Tile& tile, Offset p) const {
    if (this->order != nullptr) prefetch(this->values + this->order[p]);
    Product::look_ahead(tile, p);
  }
  StridedRow<const Scalar> left(Offset row) const { return u.row(row); }
  void finish_entry(Offset p, Scalar dot) const { sampled[stored(p)] = dot; }
};

template <class Scalar>
Spmm<Scalar, false> product_of(const ProductOperands<Scalar>& in) {
  return {in.plan->columns.get(), in.plan->order.get(), in.values, in.right, in.y, 1, 0};
}

template <class Scalar>
bool try_one_pass(const Context& ctx, const Operand& a, const Array& x, const Array& y,
                  const Array& u, const Array& s) {
  if (a.support.is_whole_rows() || !can_share_loop<Scalar>(ctx, x.cols, least_permuted_vectors) ||
      !x.has_unit_col_stride() || !u.has_unit_col_stride() || !s.is_contiguous() ||
      should_scatter(ctx, a.support, x)) {
    return false;
  }
  const auto plan = row_plan(ctx, a.support);
  if (!plan->order || should_cut_rows(ctx, *plan, y.cols)) return false;
  const Array values = contiguous(ctx, a.values);
  const ProductOperands<Scalar> in{plan.get(),
                                   nullptr,
                                   x.cols,
                                   x.strided<const Scalar>(),
                                   u.strided<const Scalar>(),
                                   s.as<Scalar>(),
                                   values.as<const Scalar>(),
                                   y.strided<Scalar>()};
  for_row_blocks(ctx, "spadix::spmm_adjoint::rows", *plan, 2 * x.cols, 1, access_of(*plan, x, 0, y),
                 [&](const RowBlock& block) { spmm_and_sddmm_block(ctx, block, in); });
  return true;
}

}  // namespace

template <class Scalar>
void spmm_block(const Context& ctx, const RowBlock& block, const ProductOperands<Scalar>& in) {
  sum_rows_of_block(ctx, product_of(in), block, in.width);
}

template <class Scalar>
void spmm_and_sddmm_block(const Context& ctx, const RowBlock& block,
                          const ProductOperands<Scalar>& in) {
  sum_and_dot_rows(ctx, SpmmAndSddmm<Scalar>{product_of(in), in.left, in.dots}, block, in.width);
}

template void spmm_block(const Context&, const RowBlock&, const ProductOperands<float>&);
template void spmm_block(const Context&, const RowBlock&, const ProductOperands<double>&);
template void spmm_and_sddmm_block(const Context&, const RowBlock&, const ProductOperands<float>&);
template void spmm_and_sddmm_block(const Context&, const RowBlock&, const ProductOperands<double>&);

void spmm_and_sddmm(const Context& ctx, const Operand& a, const Array& x, const Array& y,
                    const Array& u, const Array& s) {
  const Array rows = packed_rows(ctx, x, a.support.nnz());
  const Array own = packed_rows(ctx, u, a.support.nnz());
  const auto one_pass = x.type == ScalarType::float32 ? try_one_pass<float> : try_one_pass<double>;
  if (one_pass(ctx, a, rows, y, own, s)) return;
  sddmm(ctx, 1, own, rows, 0, {a.support, s});
  spmm(ctx, 1, a, rows, 0, y);
}

}  // namespace spadix::detail
