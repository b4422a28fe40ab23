// s_p = alpha <u_{row(p)}, v_{column(p)}> + beta s_p, for each entry p.
//
// The adjoints are the products du = ds v and dv = ds^T u.
#include <spadix/backends/cpu/dot_rows.hpp>
#include <spadix/backends/dot_schedule.hpp>
#include <spadix/formats/structure/row_plans.hpp>
#include <spadix/ops/products/block_products.hpp>
#include <spadix/ops/products/complex_products.hpp>
#include <spadix/ops/products/gemm.hpp>
#include <spadix/ops/products/products.hpp>

namespace spadix::detail {
namespace {

template <class T>
struct Sddmm {
  using Scalar = T;

  const Index* rows;
  const Index* columns;
  Strided<const Scalar> u;
  Strided<const Scalar> v;
  Scalar* values;
  Scalar alpha;
  Scalar beta;

  KOKKOS_FORCEINLINE_FUNCTION StridedRow<const Scalar> left(Offset p) const {
    return u.row(read_only(rows + p));
  }
  KOKKOS_FORCEINLINE_FUNCTION StridedRow<const Scalar> right(Offset p) const {
    return v.row(read_only(columns + p));
  }
  StridedRow<const Scalar> left_of_row(Offset row) const { return u.row(row); }
  bool have_same_left(Offset p, Offset q) const { return rows[p] == rows[q]; }
  KOKKOS_FORCEINLINE_FUNCTION void finish_entry(Offset p, Scalar dot) const {
    blend(values[p], alpha, dot, beta);
  }
  template <class Tile>
  void finish_entries(const Tile& tile, const typename Tile::Sum& dots, Offset p) const {
    tile.blend({values + p, 1}, alpha, dots, beta);
  }
  Sddmm from_column(Offset j) const {
    return {rows, columns, u.from_column(j), v.from_column(j), values, alpha, j > 0 ? 1 : beta};
  }
};

/// Of one column, where all of v is one number: this repeats u along the rows.
template <class Scalar>
void repeat_rows(const Index* rows, Strided<const Scalar> u, Scalar v, Scalar* values, Offset begin,
                 Offset end) {
  for (Offset p = begin; p < end; ++p) values[p] = u(rows[p], 0) * v;
}

template <class Scalar>
void dot_column(const Sddmm<Scalar>& s, Offset begin, Offset end) {
  if (s.v.row_stride == 0) return repeat_rows(s.rows, s.u, *s.v.data, s.values, begin, end);
  if (s.u.row_stride == 0) return repeat_rows(s.columns, s.v, *s.u.data, s.values, begin, end);
  for (Offset p = begin; p < end; ++p) s.values[p] = s.left(p)[0] * s.right(p)[0];
}

/// Only rows that are compressed already are surveyed, since others might have to be sorted.
std::shared_ptr<const RowPlan> plan_of_compressed(const Context& ctx, const Support& support) {
  const bool is_compressed = support.structure->kind == Structure::Kind::compressed;
  return ctx.schedule() == Schedule::tiles && is_compressed ? row_plan(ctx, support) : nullptr;
}

/// Whole rows are the listed rows of u times all of v: a dense product.
void sddmm_whole_rows(const Context& ctx, double alpha, const Array& u, const Array& v, double beta,
                      const Operand& s) {
  const Array block = block_of(ctx, s);
  const Array listed = scratch_array(ctx, "spadix::sddmm::listed_rows", u.type, block.rows, u.cols);
  spmm(ctx, 1, placement_of(ctx, s).transposed(), u, 0, listed);
  gemm(ctx, alpha, listed, v.transposed(), beta, block);
}

}  // namespace

void sddmm(const Context& ctx, double alpha, const Array& u, const Array& v, double beta,
           const Operand& s) {
  const Offset nnz = s.support.nnz();
  if (nnz == 0) return;
  if constexpr (has_complex) {
    if (any_complex(u, v, s.values)) return complex_sddmm(ctx, alpha, {{}, u}, {{}, v}, beta, s);
  }
  if (u.cols == 0) return scale(ctx, beta, s.values);
  if (s.support.transposed) return sddmm(ctx, alpha, v, u, beta, s.transposed());
  if (s.support.is_whole_rows()) return sddmm_whole_rows(ctx, alpha, u, v, beta, s);

  const char* label = "spadix::sddmm::entries";
  const Offset width = u.cols;
  const Array left = width == 1 ? u : packed_rows(ctx, u, nnz);
  const Array right = width == 1 ? v : packed_rows(ctx, v, nnz);
  const bool is_contiguous = left.has_unit_col_stride() && right.has_unit_col_stride();
  const bool may_go_by_rows = beta == 0 && is_contiguous && nnz >= least_dotted_row * u.rows &&
                              fits_one_tile(ctx, u.type, width);
  const bool may_miss = ctx.schedule() == Schedule::tiles && right.bytes() > core_cache_bytes;
  const auto plan = may_go_by_rows || may_miss ? plan_of_compressed(ctx, s.support) : nullptr;
  const bool by_rows = may_go_by_rows && plan && !should_cut_rows(ctx, *plan, width);
  const Positions at =
      by_rows ? Positions{nullptr, plan->columns.get(), 0} : positions_of(ctx, s.support.structure);
  with_scalar(u.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const Sddmm<Scalar> kernel{at.rows,
                               at.columns,
                               left.strided<const Scalar>(),
                               right.strided<const Scalar>(),
                               s.values.as<Scalar>(),
                               static_cast<Scalar>(alpha),
                               static_cast<Scalar>(beta)};
    if (by_rows) {
      for_row_blocks(ctx, label, *plan, width, 1, reads_of(*plan, right),
                     [&](const RowBlock& block) {
                       dot_rows(ctx, kernel, block, block.offsets[block.end], width);
                     });
    } else if (ctx.schedule() == Schedule::tiles && width == 1 && alpha == 1 && beta == 0) {
      for_ranges(ctx, label, nnz, 2, [&](Offset p, Offset end) { dot_column(kernel, p, end); });
    } else {
      const bool is_scattered = may_miss && (!plan || plan->is_scattered);
      dot_entries(ctx, label, nnz, width,
                  {is_contiguous ? 1 : 0, is_scattered ? right.bytes() : 0, 0,
                   left.has_rows_of(pack_bytes) && right.has_rows_of(pack_bytes)},
                  kernel);
    }
  });
}

template <class Scalar>
void sddmm_block(const Context& ctx, const RowBlock& block, Offset limit,
                 const ProductOperands<Scalar>& in) {
  const Sddmm<Scalar> kernel{in.rows, in.plan->columns.get(), in.left, in.right, in.dots, 1, 0};
  const Offset begin = block.offsets[block.first];
  const Offset end = block.offsets[block.end];
  if (in.width == 1) return dot_column(kernel, begin, end);
  if (fits_one_tile(ctx, scalar_type_of<Scalar>(), in.width))
    return dot_rows(ctx, kernel, block, limit, in.width);
  with_width(ctx, [&](auto vectors) {
    dot_range_by_tiles<decltype(vectors)>(kernel, in.width, true, begin, end, -1);
  });
}

template void sddmm_block(const Context&, const RowBlock&, Offset, const ProductOperands<float>&);
template void sddmm_block(const Context&, const RowBlock&, Offset, const ProductOperands<double>&);

}  // namespace spadix::detail
