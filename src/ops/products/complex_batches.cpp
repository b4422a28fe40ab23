// With one sparse matrix for all, a batch's members are just more columns of one product.
#include <spadix/ops/products/complex_batches.hpp>

namespace spadix::detail {
namespace {

Operand summed_members(const Context& ctx, const Operand& x) {
  const Array all = contiguous(ctx, x.values);
  const Offset each = all.rows * all.cols;
  const Array sum = scratch_array(ctx, "spadix::spmm::members", all.type, 1, each);
  spmm(ctx, 1, {{}, constant_array(ctx, real_type(all.type), 1, all.members, 1)},
       *all.regrouped(1, all.members, each), 0, sum);
  return {{}, sum.reshaped(all.rows, all.cols), 2, x.conjugated};
}

/// A batch of `members` as one matrix, with their columns one after another.
Operand side_by_side(const Context& ctx, const Operand& x, Offset members) {
  const Array by_rows = x.values.repeated(members).exchanged();
  const Offset width = members * x.cols();
  const auto view = by_rows.regrouped(1, x.rows(), width);
  return {
      {}, view ? *view : *contiguous(ctx, by_rows).regrouped(1, x.rows(), width), 2, x.conjugated};
}

}  // namespace

void complex_batched_spmm(const Context& ctx, const Coefficient& alpha, const Operand& a,
                          const Operand& x, const Coefficient& beta, const Array& y) {
  if (y.size() == 0) return;
  if (y.members == 1) {
    return complex_spmm(ctx, alpha, a, x.values.members == 1 ? x : summed_members(ctx, x), beta, y);
  }
  const Array by_rows = y.exchanged();
  const Offset width = y.members * y.cols;
  const Operand all = side_by_side(ctx, x, y.members);
  if (const auto view = by_rows.regrouped(1, y.rows, width))
    return complex_spmm(ctx, alpha, a, all, beta, *view);
  const Array wide = scratch_array(ctx, "spadix::spmm::members", y.type, y.rows, width);
  if (beta.re != 0 || beta.im != 0) copy(ctx, by_rows, *wide.regrouped(y.rows, y.members, y.cols));
  complex_spmm(ctx, alpha, a, all, beta, wide);
  copy(ctx, *wide.regrouped(y.rows, y.members, y.cols), by_rows);
}

void complex_batched_sddmm(const Context& ctx, const Coefficient& alpha, const Operand& u,
                           const Operand& v, const Coefficient& beta, const Operand& s) {
  const auto single = [&](const Operand& x) {
    const Offset members = x.values.members;
    if (members == 1) return x;
    return u.values.members == v.values.members ? side_by_side(ctx, x, members)
                                                : summed_members(ctx, x);
  };
  const Operand left = single(u);
  complex_sddmm(ctx, alpha, left, single(v), beta, s);
}

}  // namespace spadix::detail
