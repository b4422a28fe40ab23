// y_b = alpha a_b x_b + beta y_b for each member b, by the kernel and the schedules of one matrix.
#include <spadix/backends/cpu/member_blocks.hpp>
#include <spadix/backends/gpu/member_teams.hpp>
#include <spadix/backends/primitives/spans.hpp>
#include <spadix/formats/structure/row_plans.hpp>
#include <spadix/ops/products/batched.hpp>
#include <spadix/ops/products/batched_groups.hpp>
#include <spadix/ops/products/batched_sweep.hpp>
#include <spadix/ops/products/members.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/products/spmm_kernel.hpp>

namespace spadix::detail {
namespace {

constexpr const char* batch_rows_label = "spadix::spmm::batch_rows";

/// `order` may be null. The values of a member are contiguous.
template <class Scalar>
struct MemberSpmm : Spmm<Scalar, false> {
  using Product = Spmm<Scalar, false>;

  MemberSpmm(const RowPlan& plan, double its_alpha, const Array& a, const Array& right,
             double its_beta, const Array& result)
      : Product(make_spmm<Scalar, false>(plan, its_alpha, a, right, its_beta, result)),
        values_stride(a.strided_batch<Scalar>().member_stride),
        x_stride(right.strided_batch<Scalar>().member_stride),
        y_stride(result.strided_batch<Scalar>().member_stride) {}

  KOKKOS_FORCEINLINE_FUNCTION Offset stored(Offset p) const {
    return this->order != nullptr ? read_only(this->order + p) : p;
  }
  template <class Tile>
  KOKKOS_FORCEINLINE_FUNCTION void add_entry(const Tile& tile, typename Tile::Sum& sum,
                                             Offset p) const {
    Product::add_entry(tile, sum, stored(p), read_only(this->columns + p));
  }
  KOKKOS_FORCEINLINE_FUNCTION void advance(Offset members) {
    this->values += members * values_stride;
    this->x.data += members * x_stride;
    this->y.data += members * y_stride;
  }

  Offset values_stride;
  Offset x_stride;
  Offset y_stride;
};

/// On a GPU, the sum over the members.
template <class Scalar>
struct SummedSpmm : Adds<double> {
  MemberSpmm<Scalar> first;
  const Offset* offsets;
  Offset members;

  KOKKOS_FORCEINLINE_FUNCTION Span line(Offset i) const { return {offsets[i], offsets[i + 1]}; }
  KOKKOS_FORCEINLINE_FUNCTION double total(Span /*row*/, Offset j, Steps steps) const {
    double sum = 0;
    for (Offset p = steps.begin; p < steps.end; p += steps.step) {
      const StridedRow<const Scalar> a{first.values + first.stored(p), first.values_stride};
      const StridedRow<const Scalar> x{&first.x(first.columns[p], j), first.x_stride};
      for (Offset b = 0; b < members; ++b) sum += a[b] * x[b];
    }
    return sum;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset i, Offset j, double sum) const {
    blend(first.y(i, j), first.alpha, static_cast<Scalar>(sum), first.beta);
  }
};

/// A CPU's threads on the members' rows. Values that are not in the rows' order are first gathered,
/// a block at a time.
template <class Scalar>
class MemberRows {
 public:
  MemberRows(const Context& ctx, const RowPlan& plan, Offset members, const Array& x,
             RowAccess access)
      : ctx_(ctx),
        plan_(plan),
        width_(x.cols),
        access_(access),
        blocks_(ctx, plan, members, x.cols, plan.order != nullptr) {
    if (plan.order)
      gathered_ = scratch_array(ctx, batch_rows_label, x.type, blocks_.parts(), blocks_.room());
  }

  void multiply(const MemberSpmm<Scalar>& kernel) const {
    blocks_.run(batch_rows_label, access_, [&](const MemberBlock& block) { on(kernel, block); });
  }

  /// Each thread keeps to its rows. It adds a few members at a time in the result's precision.
  void add_up(const MemberSpmm<Scalar>& kernel, Offset members) const {
    const Offset few = drifts<Scalar> ? chains_in_float : members;
    const auto memory = [&](ScalarType type, Offset rows) {
      return scratch_array(ctx_, "spadix::spmm::member_sums", type, rows, width_);
    };
    const Array recent = memory(scalar_type_of<Scalar>(), plan_.rows);
    const Array carried = memory(ScalarType::float64, members > few ? plan_.rows : 0);
    const int parts = std::min(blocks_.parts(), ctx_.threads());
    for_parts(ctx_, batch_rows_label, parts, [&](int part) {
      const Offset first = first_row(plan_, parts, part);
      const Offset end = first_row(plan_, parts, part + 1);
      const auto* sums = recent.as<const Scalar>();
      auto* totals = carried.as<double>();
      MemberSpmm<Scalar> own = kernel;
      own.y = recent.strided<Scalar>();
      own.alpha = 1;
      for (Offset b = 0; b < members; ++b) {
        own.beta = b % few == 0 ? 0 : 1;
        for (Offset k = first * width_; b > 0 && b % few == 0 && k < end * width_; ++k)
          totals[k] = (b > few ? totals[k] : 0) + sums[k];
        blocks_.walk({{nullptr, -1, first, end}, b, part}, access_,
                     [&](const MemberBlock& block) { on(own, block); });
      }
      for (Offset i = first, k = first * width_; i < end; ++i) {
        for (Offset j = 0; j < width_; ++j, ++k) {
          const auto sum = static_cast<Scalar>((members > few ? totals[k] : 0) + sums[k]);
          blend(kernel.y(i, j), kernel.alpha, sum, kernel.beta);
        }
      }
    });
  }

 private:
  void on(MemberSpmm<Scalar> kernel, const MemberBlock& block) const {
    kernel.advance(block.member);
    if (const Offset* order = kernel.order) {
      Scalar* own = gathered_.as<Scalar>() + block.part * blocks_.room();
      const Offset begin = block.offsets[block.first];
      for (Offset p = begin, end = block.offsets[block.end]; p < end; ++p)
        own[p - begin] = kernel.values[order[p]];
      kernel.values = own - begin;
    }
    sum_rows_of_block<Scalar>(ctx_, kernel, block, width_);
  }

  const Context& ctx_;
  const RowPlan& plan_;
  Offset width_;
  RowAccess access_;
  MemberBlocks blocks_;
  Array gathered_;
};

/// The rows of `values` and of `x` are contiguous.
void members_by_plan(const Context& ctx, const RowPlan& plan, double alpha, const Array& values,
                     const Array& x, double beta, const Array& y) {
  const Offset summed = summed_members(y, values, x);
  const RowAccess access = access_of_members(plan, x, beta, y);
  if (ctx.schedule() == Schedule::tiles &&
      try_member_groups(ctx, batch_rows_label, plan, alpha, values, x, beta, y)) {
    return;
  }
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const MemberSpmm<Scalar> kernel(plan, alpha, values, x, beta, y);
    if (ctx.schedule() == Schedule::tiles) {
      const MemberRows<Scalar> rows(ctx, plan, y.members * summed, x, access);
      return summed > 1 ? rows.add_up(kernel, summed) : rows.multiply(kernel);
    }
    if (summed > 1) {
      return reduce_spans(ctx, batch_rows_label, y.rows, y.cols, summed * plan.entries / y.rows,
                          SummedSpmm<Scalar>{{}, kernel, plan.offsets.get(), summed});
    }
    sum_rows_by_teams(ctx, batch_rows_label, plan, y.cols, access,
                      EachMember<MemberSpmm<Scalar>>{kernel, y.members});
  });
}

}  // namespace

void batched_spmm(const Context& ctx, double alpha, const Operand& a, const Array& x, double beta,
                  const Array& y) {
  if (a.values.members == 1 && x.members == 1 && y.members == 1)
    return spmm(ctx, alpha, a, x, beta, y);
  if (y.size() == 0) return;
  const Offset summed = summed_members(y, a.values, x);
  if (summed == 0 || a.support.nnz() == 0) return scale(ctx, beta, y);

  // One matrix for all is one product, with the sum of the others or with all their columns.
  const Operand first{a.support, a.values.member(0)};
  if (summed > 1 && is_shared(a.values))
    return spmm(ctx, alpha, first, sum_of_members(ctx, x.repeated(summed)), beta, y);
  if (summed > 1 && is_shared(x))
    return spmm(ctx, alpha, {a.support, sum_of_members(ctx, a.values)}, x.member(0), beta, y);
  if (is_shared(a.values)) {
    const auto wide_x = side_by_side(x.repeated(y.members));
    const auto wide_y = side_by_side(y);
    if (wide_x && wide_y) return spmm(ctx, alpha, first, *wide_x, beta, *wide_y);
  }
  if (try_sweep(ctx, {a, x, &y, {}, nullptr, alpha, beta})) return;

  const Support& given = a.support;
  const Support support = given.is_whole_rows()
                              ? Support{as_coordinates(ctx, {given.structure}), given.transposed}
                              : given;
  const Array values = with_unit_columns(ctx, a.values);
  const Array right = with_unit_columns(ctx, x);
  const auto plan = row_plan(ctx, support);
  const bool has_members_to_share = ctx.schedule() == Schedule::tiles && y.members >= ctx.threads();
  if (has_members_to_share || !should_cut_rows(ctx, *plan, y.cols))
    return members_by_plan(ctx, *plan, alpha, values, right, beta, y);
  const auto cut = cut_rows(ctx, support);
  const Offset count = cut->pieces.rows;
  const Array sums = scratch_array(ctx, "spadix::spmm::pieces", y.type, count, y.cols, y.members);
  members_by_plan(ctx, cut->pieces, 1, values, right, 0, sums);
  const Array ones = scratch_array(ctx, "spadix::spmm::ones", y.type, 1, count);
  fill(ctx, ones, 1);
  members_by_plan(ctx, cut->joints, alpha, ones, sums, beta, y);
}

}  // namespace spadix::detail
