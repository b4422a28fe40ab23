// Both adjoints of SpMM read the same row of the cotangent for each entry, so one pass serves them.
#include <spadix/backends/cpu/fused_schedule.hpp>
#include <spadix/formats/structure/row_plans.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/products/spmm_kernel.hpp>

namespace spadix::detail {
namespace {

template <class Scalar>
struct SpmmAndSddmm : Spmm<Scalar, true> {
  Strided<const Scalar> u;
  Scalar* sampled;

  StridedRow<const Scalar> left(Offset row) const { return u.row(row); }
  void finish_entry(Offset p, Scalar dot) const { sampled[this->order[p]] = dot; }
};

template <class Scalar>
bool try_one_pass(const Context& ctx, const Operand& a, const Array& x, const Array& y,
                  const Array& u, const Array& s) {
  if (a.support.is_whole_rows() || !should_fuse<Scalar>(ctx, x.cols) || !x.has_unit_col_stride() ||
      !u.has_unit_col_stride() || !s.is_contiguous() || should_scatter(ctx, a.support, x)) {
    return false;
  }
  const auto plan = row_plan(ctx, a.support);
  if (!plan->order || should_cut_rows(ctx, *plan, y.cols)) return false;
  const Array values = contiguous(ctx, a.values);
  const SpmmAndSddmm<Scalar> kernel{make_spmm<Scalar, true>(*plan, 1, values, x, 0, y),
                                    u.strided<const Scalar>(), s.as<Scalar>()};
  sum_and_dot_rows(ctx, "spadix::spmm_adjoint::rows", *plan, x.cols, access_of(*plan, x, 0, y),
                   kernel);
  return true;
}

}  // namespace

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
