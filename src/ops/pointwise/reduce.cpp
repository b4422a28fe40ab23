// A reduction is a tree of folds, each of which joins up to `fan` slices of its input. The tree
// depends on the shape alone, so results repeat on any thread count, and rounding grows with its
// depth.
#include <spadix/backends/primitives/extended.hpp>
#include <spadix/backends/primitives/member_loops.hpp>
#include <spadix/backends/primitives/slices.hpp>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/ops/pointwise/reduce.hpp>

namespace spadix::detail {
namespace {

constexpr Offset fan = 16;

struct Plus {
  static constexpr const char* label = "spadix::sum::fold";
  template <class T>
  KOKKOS_FUNCTION static T join(T a, T b) {
    return a + b;
  }
};

struct Larger {
  static constexpr const char* label = "spadix::max::fold";
  template <class T>
  KOKKOS_FUNCTION static T join(T a, T b) {
    return b > a || math::isnan(b) ? b : a;
  }
};

/// out(i, j) joins in(i + k * kept, j) for all k.
template <class Join, class Scalar, class Total>
struct Fold {
  Strided<const Scalar> in;
  Strided<Total> out;
  Offset rows;
  Offset kept;
  bool down_columns;
  Offset in_stride;  // between members
  Offset out_stride;

  KOKKOS_FORCEINLINE_FUNCTION Fold member(Offset b) const {
    Fold own = *this;
    own.in.data += b * in_stride;
    own.out.data += b * out_stride;
    return own;
  }

  KOKKOS_FUNCTION void operator()(Offset outer, Offset inner) const {
    const Offset i = down_columns ? inner : outer;
    const Offset j = down_columns ? outer : inner;
    Total total = i < rows ? Total(in(i, j)) : Total(0);
    for (Offset row = i + kept; row < rows; row += kept)
      total = Join::join(total, Total(in(row, j)));
    out(i, j) = total;
  }
};

template <class Join, class Scalar, class Total>
void fold_as(const Context& ctx, const Array& in, const Array& out) {
  const auto source = in.strided<const Scalar>();
  const bool down = runs_by_columns(source, out.rows, out.cols);
  for_elements_of_members(ctx, Join::label, out.members, down ? out.cols : out.rows,
                          down ? out.rows : out.cols,
                          Fold<Join, Scalar, Total>{source, out.strided<Total>(), in.rows, out.rows,
                                                    down, in.member_stride, out.member_stride},
                          fan);
}

template <class Join>
void fold(const Context& ctx, const Array& in, const Array& out) {
  if (in.type == ScalarType::extended) return fold_as<Plus, Extended, Extended>(ctx, in, out);
  with_scalar(in.type, [&](auto zero) {
    using Scalar = decltype(zero);
    (out.type == ScalarType::extended ? fold_as<Plus, Scalar, Extended>
                                      : fold_as<Join, Scalar, Scalar>)(ctx, in, out);
  });
}

template <class Join>
void reduce_down(const Context& ctx, Array in, const Array& out) {
  while (in.rows > fan) {
    const Array partial = scratch_array(ctx, "spadix::reduce::partial", out.type,
                                        ceil_div(in.rows, fan), in.cols, in.members);
    fold<Join>(ctx, in, partial);
    in = partial;
  }
  fold<Join>(ctx, in, out);
}

bool is_packed(const Array& a) { return a.is_contiguous() || a.transposed().is_contiguous(); }

template <class Join>
void reduce(const Context& ctx, const Array& in, const Array& out) {
  if (in.cols == out.cols) return reduce_down<Join>(ctx, in, out);
  if (in.rows == out.rows) return reduce_down<Join>(ctx, in.transposed(), out.transposed());
  if (is_packed(in)) return reduce_down<Join>(ctx, in.reshaped(in.rows * in.cols, 1), out);
  const Array columns =
      scratch_array(ctx, "spadix::reduce::columns", out.type, 1, in.cols, in.members);
  reduce_down<Join>(ctx, in, columns);
  reduce_down<Join>(ctx, columns.transposed(), out);
}

template <class Scalar>
struct SliceSums {
  Slices slices;
  const Scalar* a;
  Scalar* sums;

  KOKKOS_FUNCTION void operator()(Offset slice) const {
    sums[slice] = slices.sum<Scalar>(slice, [&](Offset k) { return a[k]; });
  }
};

/// The array is packed.
void total(const Context& ctx, const Array& a, const Array& out) {
  const Slices slices(ctx, a.size());
  if (slices.count == 0) return fill(ctx, out, 0);
  const Array sums =
      slices.count == 1 ? out : scratch_array(ctx, "spadix::sum::partial", a.type, slices.count, 1);
  with_scalar(a.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_each<true>(ctx, "spadix::sum::slices", slices.count,
                   SliceSums<Scalar>{slices, a.as<const Scalar>(), sums.as<Scalar>()},
                   slices.length / 2);
  });
  if (slices.count > 1) total(ctx, sums, out);
}

}  // namespace

void sum(const Context& ctx, const Array& in, const Array& out) {
  out.size() == 1 && is_packed(in) && out.type != ScalarType::extended ? total(ctx, in, out)
                                                                       : reduce<Plus>(ctx, in, out);
}

void peak(const Context& ctx, const Array& in, const Array& out) { reduce<Larger>(ctx, in, out); }

}  // namespace spadix::detail
