// s_b = alpha u_b v_b^T + beta s_b at the entries, for each member b, by the schedules of one
// matrix.
#include <spadix/backends/cpu/dot_rows.hpp>
#include <spadix/backends/cpu/member_blocks.hpp>
#include <spadix/backends/gpu/member_teams.hpp>
#include <spadix/formats/structure/row_plans.hpp>
#include <spadix/ops/products/batched.hpp>
#include <spadix/ops/products/batched_sweep.hpp>
#include <spadix/ops/products/block_products.hpp>
#include <spadix/ops/products/members.hpp>
#include <spadix/ops/products/products.hpp>

namespace spadix::detail {
namespace {

constexpr const char* batch_entries_label = "spadix::sddmm::batch_entries";

template <class T>
struct MemberSddmm {
  using Scalar = T;

  Positions at;
  StridedBatch<const Scalar> u;
  StridedBatch<const Scalar> v;
  Strided<Scalar> s;
  Scalar alpha;
  Scalar beta;

  KOKKOS_FORCEINLINE_FUNCTION StridedRow<const Scalar> left(Offset p) const {
    return u.first.row(read_only(at.rows + p));
  }
  KOKKOS_FORCEINLINE_FUNCTION StridedRow<const Scalar> right(Offset p) const {
    return v.first.row(read_only(at.columns + p));
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish_entry(Offset p, Scalar dot) const {
    blend(s(0, p), alpha, dot, beta);
  }
  KOKKOS_FORCEINLINE_FUNCTION void advance(Offset members) {
    u.first = u.member(members);
    v.first = v.member(members);
    s.data = s.row(members).data;
  }

  /// Whether the dot products are the results, as they lie.
  bool is_plain() const { return alpha == 1 && beta == 0 && s.col_stride == 1; }

  /// On a block of the plan, through `buffer` unless that is null.
  void run_block(const Context& ctx, const RowPlan& plan, const RowBlock& block, Offset width,
                 Scalar* buffer) const {
    const Offset begin = block.offsets[block.first];
    const Offset end = block.offsets[block.end];
    Scalar* dots = buffer != nullptr ? buffer - begin : s.data;
    sddmm_block<Scalar>(ctx, block, end, {&plan, at.rows, width, v.first, u.first, dots});
    const Offset* order = plan.order.get();
    for (Offset p = begin; buffer != nullptr && p < end; ++p)
      finish_entry(order != nullptr ? order[p] : p, dots[p]);
  }
};

/// On a CPU, for a width that `fits_one_tile`.
template <class Scalar>
void members_by_rows(const Context& ctx, const RowPlan& plan, const MemberSddmm<Scalar>& kernel,
                     Offset members, const Array& v) {
  const bool is_buffered = plan.order || !kernel.is_plain();
  const MemberBlocks blocks(ctx, plan, members, v.cols, is_buffered);
  const Array memory =
      scratch_array(ctx, batch_entries_label, v.type, blocks.parts(), blocks.room());
  blocks.run(batch_entries_label, reads_of(plan, v.member(0)), [&](const MemberBlock& block) {
    MemberSddmm<Scalar> own = kernel;
    own.advance(block.member);
    own.run_block(ctx, plan, block, v.cols,
                  is_buffered ? memory.as<Scalar>() + block.part * blocks.room() : nullptr);
  });
}

/// On a CPU, for any other, or where most rows are empty. A run of entries stands in for a row.
template <class Scalar>
void members_by_entries(const Context& ctx, const Structure& coordinates,
                        const MemberSddmm<Scalar>& kernel, Offset members, Offset width) {
  constexpr Offset run = 1024;
  const Offset nnz = coordinates.nnz;
  const bool needs_rows = fits_one_tile(ctx, scalar_type_of<Scalar>(), width);
  const Index* rows = kernel.at.rows;
  RowPlan stored;
  stored.columns = coordinates.columns;
  for_ranges(ctx, batch_entries_label, members * nnz, width + 2, [&](Offset begin, Offset end) {
    Scalar buffer[run];
    for (Offset member = begin / nnz; member * nnz < end; ++member) {
      const Span entries{std::max<Offset>(begin - member * nnz, 0),
                         std::min(end - member * nnz, nnz)};
      MemberSddmm<Scalar> own = kernel;
      own.advance(member);
      const Strided<const Scalar> u = own.u.first;
      for (Offset p = entries.begin, stop = 0; p < entries.end; p = stop) {
        stop = std::min(p + run, entries.end);
        if (needs_rows) {
          stop = std::find_if(rows + p, rows + stop, [&](Index i) { return i != rows[p]; }) - rows;
          own.u.first.data = u.row(rows[p]).data;
        }
        const Offset bounds[] = {p, stop};
        own.run_block(ctx, stored, {bounds, -1, 0, 1}, width, own.is_plain() ? nullptr : buffer);
      }
    }
  });
}

/// A copy unless strides will do.
Array as_one_matrix(const Context& ctx, const Array& x) {
  if (const auto wide = side_by_side(x)) return *wide;
  return *contiguous(ctx, x.exchanged()).regrouped(1, x.rows, x.members * x.cols);
}

/// The sum over the members is one product: with their columns side by side, or with one factor's
/// sum if they share the other.
void summed_sddmm(const Context& ctx, double alpha, const Array& u, const Array& v, double beta,
                  const Operand& s) {
  if (!s.values.is_contiguous()) {
    const Array packed = scratch_array(ctx, batch_entries_label, u.type, 1, s.values.cols);
    summed_sddmm(ctx, alpha, u, v, 0, {s.support, packed});
    return axpby(ctx, 1, packed, beta, s.values);
  }
  if (is_shared(u))
    return sddmm(ctx, alpha, u.member(0), sum_of_members(ctx, v.repeated(u.members)), beta, s);
  if (is_shared(v)) return sddmm(ctx, alpha, sum_of_members(ctx, u), v.member(0), beta, s);
  sddmm(ctx, alpha, as_one_matrix(ctx, u), as_one_matrix(ctx, v), beta, s);
}

}  // namespace

void batched_sddmm(const Context& ctx, double alpha, const Array& u, const Array& v, double beta,
                   const Operand& s) {
  const Offset members = s.values.members;
  if (s.values.size() == 0) return;
  if (u.size() == 0 || v.size() == 0) return scale(ctx, beta, s.values);
  if (members == 1) return summed_sddmm(ctx, alpha, u, v, beta, s);
  if (s.support.transposed) return batched_sddmm(ctx, alpha, v, u, beta, s.transposed());
  if (try_sweep(ctx, {{s.support, {}}, v, nullptr, u, &s.values, alpha, beta})) return;

  const Array left = with_unit_columns(ctx, u);
  const Array right = with_unit_columns(ctx, v);
  const bool by_rows = ctx.schedule() == Schedule::tiles && fits_one_tile(ctx, u.type, u.cols) &&
                       4 * s.support.nnz() >= s.support.rows();
  const StructurePtr stored =
      by_rows && !s.support.is_whole_rows() ? s.support.structure : as_coordinates(ctx, s.support);
  with_scalar(u.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const MemberSddmm<Scalar> kernel{{stored->row_indices.get(), stored->columns.get(), 0},
                                     left.strided_batch<const Scalar>(),
                                     right.strided_batch<const Scalar>(),
                                     values_by_member<Scalar>(s.values),
                                     static_cast<Scalar>(alpha),
                                     static_cast<Scalar>(beta)};
    if (by_rows) return members_by_rows(ctx, *row_plan(ctx, {stored}), kernel, members, right);
    if (ctx.schedule() == Schedule::tiles)
      return members_by_entries(ctx, *stored, kernel, members, u.cols);
    RowAccess access;
    access.reads_packs =
        has_member_rows_of(left, pack_bytes) && has_member_rows_of(right, pack_bytes);
    dot_entries_by_teams(ctx, batch_entries_label, stored->nnz, u.cols, access,
                         EachMember<MemberSddmm<Scalar>>{kernel, members});
  });
}

void batched_spmm_and_sddmm(const Context& ctx, const Operand& a, const Array& x, const Array& y,
                            const Array& u, const Array& s) {
  const auto is_one = [](const Array& array) { return array.members == 1; };
  if (is_one(a.values) && is_one(x) && is_one(y) && is_one(u) && is_one(s))
    return spmm_and_sddmm(ctx, a, x, y, u, s);
  if (try_sweep(ctx, {a, x, &y, u, &s})) return;
  batched_sddmm(ctx, 1, u, x, 0, {a.support, s});
  batched_spmm(ctx, 1, a, x, 0, y);
}

}  // namespace spadix::detail
