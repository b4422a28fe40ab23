// s_p = alpha <u_{row(p)}, v_{column(p)}> + beta s_p, for each entry p.
//
// The adjoints are the products du = ds v and dv = ds^T u.
#include <spadix/backends/dot_schedule.hpp>
#include <spadix/formats/structure/row_plans.hpp>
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
  if (u.cols == 0) return scale(ctx, beta, s.values);
  if (s.support.transposed) return sddmm(ctx, alpha, v, u, beta, s.transposed());
  if (s.support.is_whole_rows()) return sddmm_whole_rows(ctx, alpha, u, v, beta, s);

  const Positions at = positions_of(ctx, s.support.structure);
  const Array left = packed_rows(ctx, u, nnz);
  const Array right = packed_rows(ctx, v, nnz);
  // Only rows that are compressed already are surveyed, since others would have to be sorted.
  const bool is_scattered = ctx.schedule() == Schedule::tiles && right.bytes() > core_cache_bytes &&
                            (s.support.structure->kind != Structure::Kind::compressed ||
                             row_plan(ctx, s.support)->is_scattered);
  const RowAccess access{left.has_unit_col_stride() && right.has_unit_col_stride() ? 1 : 0,
                         is_scattered ? right.bytes() : 0, 0,
                         left.has_rows_of(pack_bytes) && right.has_rows_of(pack_bytes)};
  with_scalar(u.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const Sddmm<Scalar> kernel{at.rows,
                               at.columns,
                               left.strided<const Scalar>(),
                               right.strided<const Scalar>(),
                               s.values.as<Scalar>(),
                               static_cast<Scalar>(alpha),
                               static_cast<Scalar>(beta)};
    dot_entries(ctx, "spadix::sddmm::entries", nnz, u.cols, access, kernel);
  });
}

}  // namespace spadix::detail
