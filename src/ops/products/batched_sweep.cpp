#include <spadix/backends/cpu/member_sweep.hpp>
#include <spadix/formats/structure/row_plans.hpp>
#include <spadix/ops/products/batched_sweep.hpp>
#include <spadix/ops/products/members.hpp>

namespace spadix::detail {

bool try_sweep(const Context& ctx, const SweptProducts& in) {
  const Support& support = in.a.support;
  const Offset summed = in.y != nullptr ? summed_members(*in.y, in.a.values, in.x) : 1;
  const Offset members = in.y != nullptr ? in.y->members * summed : in.s->members;
  const SweepShape shape{support.rows(), support.cols(), support.nnz(), members, in.x.cols};
  if (members < 2 || shape.entries == 0 || (in.s != nullptr && in.s->members != members) ||
      !suits_sweep(ctx, shape, in.x.type)) {
    return false;
  }
  if (shape.width > 1) {
    // A row schedule keeps the sums of rows in stored order in registers.
    if (in.y == nullptr || !support.transposed || in.alpha != 1 || in.beta != 0) return false;
    for (const Array* array : {&in.a.values, &in.x, in.y, &in.u, in.s}) {
      if (array != nullptr && !array->has_unit_col_stride()) return false;
    }
    const Offset stride = summed > 1 ? shape.width : in.y->row_stride;
    if (in.s != nullptr && in.u.row_stride != stride) return false;
  }

  const auto plan = in.y != nullptr && !support.transposed && !support.is_whole_rows()
                        ? row_plan(ctx, support)
                        : nullptr;
  const bool is_by_rows = plan && !plan->order;
  const bool is_scattered =
      shape.width > 1 && !support.is_whole_rows() && row_plan(ctx, support.flipped())->is_scattered;
  const StructurePtr at = as_coordinates(ctx, support);
  std::shared_ptr<const LongColumns> long_rows;
  if (in.y != nullptr && !is_by_rows) {
    const bool is_float = in.x.type == ScalarType::float32;
    const auto find = [&] {
      return is_float ? long_rows_of_sweep(ctx, at->row_indices, at->nnz, at->rows) : LongColumns();
    };
    long_rows = at->cached(ctx, find, nullptr, {is_float});
  }
  const Array y = in.y != nullptr ? *in.y : Array();
  const Array s = in.s != nullptr ? *in.s : Array();
  with_scalar(in.x.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const MemberSweep<Scalar> sweep{shape,
                                    at->row_indices.get(),
                                    at->columns.get(),
                                    is_by_rows ? plan->offsets.get() : nullptr,
                                    long_rows.get(),
                                    values_by_member<const Scalar>(in.a.values),
                                    in.x.strided_batch<const Scalar>(),
                                    in.u.strided_batch<const Scalar>(),
                                    y.strided_batch<Scalar>(),
                                    values_by_member<Scalar>(s),
                                    static_cast<Scalar>(in.alpha),
                                    static_cast<Scalar>(in.beta),
                                    summed > 1,
                                    is_scattered};
    sweep.run(ctx, in.y != nullptr ? "spadix::spmm::batch_sweep" : "spadix::sddmm::batch_sweep");
  });
  return true;
}

}  // namespace spadix::detail
