#include <spadix/backends/cpu/member_blocks.hpp>
#include <spadix/backends/cpu/row_folds.hpp>
#include <spadix/backends/primitives/exp_log.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/row_plans.hpp>
#include <spadix/ops/pointwise/row_softmax.hpp>

namespace spadix::detail {
namespace {

// The formulas. Each takes an entry, another at its place, and one number of its row.

/// The shift keeps exp from overflowing. A row of -inf gets none, and its total of 0 counts as 1.
struct ShiftedPower {
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T operator()(T x, T /*other*/, T peak) const {
    return simd_exp(x - (peak > -T(INFINITY) ? peak : T(0)));
  }
};

struct ShareOfTotal {
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T operator()(T power, T /*other*/, T total) const {
    return power / (total == 0 ? T(1) : total);
  }
};

struct Weighted {
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T operator()(T g, T p, T /*unused*/ = 0) const {
    const T product = g * p;
    return ((g == 0) | (p == 0)) ? T(0) : product;
  }
};

/// A row's slopes sum to 0. Imposing that twice recovers the slope of a probability that has
/// rounded to 1 from those of the others.
struct Centred {
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T operator()(T slope, T p, T total) const {
    return slope - Weighted{}(total, p);
  }
};

// The steps, on a few rows in a CPU's cache or on all rows at once. A NaN that the peak loses
// returns in the sum.

template <class Rows, class Scalar>
[[gnu::always_inline]] inline void softmax_steps(Rows&& rows, const Scalar* x, Scalar* p) {
  rows.map(p, x, x, rows.template fold<true>(x), ShiftedPower{});
  rows.map(p, p, p, rows.template fold<false>(p), ShareOfTotal{});
}

template <class Rows, class Scalar>
[[gnu::always_inline]] inline void adjoint_steps(Rows&& rows, const Scalar* g, const Scalar* p,
                                                 Scalar* dx) {
  rows.map(dx, g, p, nullptr, Weighted{});
  for (int turn = 0; turn < 2; ++turn)
    rows.map(dx, dx, p, rows.template fold<false>(dx), Centred{});
}

template <class Scalar, class Steps>
void for_folded_rows(const Context& ctx, const RowBlock& block, const Steps& steps) {
  with_width(ctx, [&](auto vectors) {
    using Rows = FoldedRows<Scalar, decltype(vectors)::template lanes<Scalar>>;
    vectors.run([&] {
      for (Offset first = block.first; first < block.end;) {
        Rows rows(block.offsets, first, block.end);
        steps(rows);
        first = rows.end();
      }
    });
  });
}

/// The schedule's columns are the members.
template <class Scalar, bool is_peak>
struct FoldRow {
  using Total = double;

  RowEntries rows;
  Offset entries;
  const Scalar* values;
  Scalar* results;

  KOKKOS_FORCEINLINE_FUNCTION static double join(double a, double b) {
    return !is_peak ? a + b : a > b ? a : b;
  }
  KOKKOS_FORCEINLINE_FUNCTION Span line(Offset i) const { return rows.line(i); }
  KOKKOS_FORCEINLINE_FUNCTION double total(Span /*row*/, Offset member, Steps steps) const {
    const Scalar* own = values + member * entries;
    double all = is_peak ? -double(INFINITY) : 0;
    for (Offset p = steps.begin; p < steps.end; p += steps.step)
      all = join(all, own[rows.entry(p)]);
    return all;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset i, Offset member, double all) const {
    results[member * rows.lines + i] = static_cast<Scalar>(all);
  }
};

template <class Scalar, class Formula>
struct MapEntry {
  const Index* rows;
  Offset row_count;
  Offset entries;
  const Scalar* a;
  const Scalar* b;
  const Scalar* of_rows;
  Scalar* out;

  KOKKOS_FUNCTION void operator()(Offset member, Offset p) const {
    const Offset k = member * entries + p;
    out[k] = Formula{}(a[k], b[k],
                       of_rows != nullptr ? of_rows[member * row_count + rows[p]] : Scalar(0));
  }
  KOKKOS_FUNCTION void operator()(Offset p) const { (*this)(0, p); }
};

/// A kernel for each step. It suits a GPU, rows that are not stored together, and very long ones.
template <class Scalar>
class AllRows {
 public:
  AllRows(const Context& ctx, const char* label, const Support& rows, Offset members)
      : ctx_(ctx),
        label_(label),
        rows_(rows),
        of_rows_(scratch_array(ctx, label, scalar_type_of<Scalar>(), members, rows_.rows())) {}

  template <bool is_peak>
  const Scalar* fold(const Scalar* x) const {
    const auto groups = row_groups(ctx_, rows_);
    const RowEntries lines{groups->rows, nullptr, groups->offsets.get(), nullptr,
                           groups->order.get()};
    reduce_spans(ctx_, label_, lines.lines, of_rows_.rows, mean_length(rows_),
                 FoldRow<Scalar, is_peak>{lines, rows_.nnz(), x, of_rows_.as<Scalar>()});
    return of_rows_.as<const Scalar>();
  }

  template <class Formula>
  void map(Scalar* out, const Scalar* a, const Scalar* b, const Scalar* of_rows,
           Formula /*formula*/) const {
    const StructurePtr at = as_coordinates(ctx_, rows_);
    const MapEntry<Scalar, Formula> entry{
        at->row_indices.get(), at->rows, at->nnz, a, b, of_rows, out};
    if (of_rows_.rows == 1) return for_each<true>(ctx_, label_, at->nnz, entry);
    for_elements(ctx_, label_, of_rows_.rows, at->nnz, entry);
  }

 private:
  const Context& ctx_;
  const char* label_;
  Support rows_;
  Array of_rows_;  // a row for each member
};

/// Runs `body` on blocks of the rows, if a CPU's threads can take them one after another.
bool try_row_by_row(const Context& ctx, const char* label, const Support& rows, Offset members,
                    FunctionRef<const MemberBlock&> body) {
  constexpr Offset work = 8;  // of an entry, in dense columns of a product
  if (ctx.schedule() != Schedule::tiles) return false;
  const auto plan = row_plan(ctx, rows);
  if (plan->order || (members < ctx.threads() && should_cut_rows(ctx, *plan, work))) return false;
  MemberBlocks(ctx, *plan, members, work).run(label, {}, body);
  return true;
}

}  // namespace

template <class Scalar>
void softmax_block(const Context& ctx, const RowBlock& block, const Scalar* x, Scalar* p) {
  for_folded_rows<Scalar>(ctx, block, [=](auto& rows) { softmax_steps(rows, x, p); });
}

template <class Scalar>
void softmax_adjoint_block(const Context& ctx, const RowBlock& block, const Scalar* g,
                           const Scalar* p, Scalar* dx) {
  for_folded_rows<Scalar>(ctx, block, [=](auto& rows) { adjoint_steps(rows, g, p, dx); });
}

template void softmax_block(const Context&, const RowBlock&, const float*, float*);
template void softmax_block(const Context&, const RowBlock&, const double*, double*);
template void softmax_adjoint_block(const Context&, const RowBlock&, const float*, const float*,
                                    float*);
template void softmax_adjoint_block(const Context&, const RowBlock&, const double*, const double*,
                                    double*);

void row_softmax(const Context& ctx, const Support& rows, const Array& x, const Array& p) {
  if (p.size() == 0) return;
  const char* label = "spadix::softmax::rows";
  const Array logits = contiguous(ctx, x.repeated(p.members));
  with_scalar(p.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const auto* in = logits.as<const Scalar>();
    auto* out = p.as<Scalar>();
    const auto on_block = [&](const MemberBlock& block) {
      const Offset start = block.member * p.cols;
      softmax_block(ctx, block, in + start, out + start);
    };
    if (!try_row_by_row(ctx, label, rows, p.members, on_block))
      softmax_steps(AllRows<Scalar>(ctx, label, rows, p.members), in, out);
  });
}

void row_softmax_adjoint(const Context& ctx, const Support& rows, const Array& g, const Array& p,
                         const Array& dx) {
  if (dx.size() == 0) return;
  const char* label = "spadix::softmax_adjoint::rows";
  const Array cotangent = contiguous(ctx, g.repeated(dx.members));
  const Array probabilities = contiguous(ctx, p.repeated(dx.members));
  with_scalar(dx.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const auto* first = cotangent.as<const Scalar>();
    const auto* second = probabilities.as<const Scalar>();
    auto* out = dx.as<Scalar>();
    const auto on_block = [&](const MemberBlock& block) {
      const Offset start = block.member * dx.cols;
      softmax_adjoint_block(ctx, block, first + start, second + start, out + start);
    };
    if (!try_row_by_row(ctx, label, rows, dx.members, on_block))
      adjoint_steps(AllRows<Scalar>(ctx, label, rows, dx.members), first, second, out);
  });
}

}  // namespace spadix::detail
