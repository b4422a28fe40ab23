#include <spadix/ops/pointwise/reduce.hpp>
#include <spadix/ops/products/members.hpp>
#include <spadix/ops/products/spmm_kernel.hpp>

namespace spadix::detail {

Array sum_of_members(const Context& ctx, const Array& x) {
  if (x.members == 1) return x;
  const Offset each = x.rows * x.cols;
  const Array total = scratch_array(ctx, "spadix::sum::members", x.type, 1, each);
  const auto rows = x.regrouped(1, x.members, each);
  sum(ctx, rows ? *rows : *contiguous(ctx, x).regrouped(1, x.members, each), total);
  return total.reshaped(x.rows, x.cols);
}

Array with_unit_columns(const Context& ctx, const Array& x) {
  if (x.has_unit_col_stride()) return x;
  return is_shared(x) ? contiguous(ctx, x.member(0)).repeated(x.members) : contiguous(ctx, x);
}

RowAccess access_of_members(const RowGroups& groups, const Array& x, double beta, const Array& y) {
  RowAccess access = access_of(groups, x.member(0), beta, y.member(0));
  access.reads_packs = has_member_rows_of(x, pack_bytes);
  access.writes_packs = has_member_rows_of(y, pack_bytes);
  return access;
}

}  // namespace spadix::detail
