// What SpMM and SDDMM share.
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/products/products.hpp>

namespace spadix::detail {

Array packed_rows(const Context& ctx, const Array& x, Offset reads) {
  if (reads < x.rows || ctx.tuning().direct == 2) return x;
  // A vector that straddles two cache lines costs two loads.
  const Offset per_line = cache_line / size_of(x.type);
  const bool aligns = ctx.schedule() == Schedule::tiles && x.cols > 2 * per_line &&
                      x.row_stride != 0 && reads >= 32 * x.rows;
  if (!aligns) return x.has_unit_col_stride() ? x : contiguous(ctx, x);
  if (x.has_unit_col_stride() && x.row_stride % (per_line / 2) == 0) return x;
  const Offset padded = ceil_div(x.cols, per_line) * per_line;
  Array packed =
      scratch_array(ctx, "spadix::copy::aligned", x.type, x.rows, padded).columns(0, x.cols);
  copy(ctx, x, packed);
  return packed;
}

Operand placement_of(const Context& ctx, const Operand& a) {
  const StructurePtr placement = row_placement(ctx, a.support.structure);
  return {{placement}, constant_array(ctx, a.values.type, 1, placement->nnz, 1)};
}

Array block_of(const Context& ctx, const Operand& a) {
  const Structure& s = *a.support.structure;
  return contiguous(ctx, a.values).reshaped(s.row_list->nnz, s.cols);
}

}  // namespace spadix::detail
