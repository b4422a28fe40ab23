// A reduction is a tree of folds, each of which joins up to `fan` slices of its input. The tree
// depends on the shape alone, so results repeat on any thread count, and rounding grows with its
// depth.
#include <spadix/backends/compat.hpp>
#include <spadix/backends/elementwise.hpp>
#include <spadix/ops/reduce.hpp>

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
template <class Join, class Scalar, bool squares>
struct Fold {
  Strided<const Scalar> in;
  Strided<Scalar> out;
  Offset rows;
  Offset kept;
  bool down_columns;

  KOKKOS_FUNCTION void operator()(Offset outer, Offset inner) const {
    const Offset i = down_columns ? inner : outer;
    const Offset j = down_columns ? outer : inner;
    const auto term = [&](Offset row) { return squares ? in(row, j) * in(row, j) : in(row, j); };
    Scalar total = i < rows ? term(i) : 0;
    for (Offset row = i + kept; row < rows; row += kept) total = Join::join(total, term(row));
    out(i, j) = total;
  }
};

template <class Join, bool squares = false>
void fold(const Context& ctx, const Array& in, const Array& out) {
  with_scalar(in.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const auto source = in.strided<const Scalar>();
    const bool down = runs_by_columns(source, out.rows, out.cols);
    for_elements(
        ctx, Join::label, down ? out.cols : out.rows, down ? out.rows : out.cols,
        Fold<Join, Scalar, squares>{source, out.strided<Scalar>(), in.rows, out.rows, down}, fan);
  });
}

template <class Join>
void reduce_down(const Context& ctx, Array in, const Array& out) {
  while (in.rows > fan) {
    const Array partial =
        scratch_array(ctx, "spadix::reduce::partial", in.type, ceil_div(in.rows, fan), in.cols);
    fold<Join>(ctx, in, partial);
    in = partial;
  }
  fold<Join>(ctx, in, out);
}

template <class Join>
void reduce(const Context& ctx, const Array& in, const Array& out) {
  if (in.cols == out.cols) return reduce_down<Join>(ctx, in, out);
  if (in.rows == out.rows) return reduce_down<Join>(ctx, in.transposed(), out.transposed());
  if (in.is_contiguous() || in.transposed().is_contiguous()) {
    return reduce_down<Join>(ctx, in.reshaped(in.size(), 1), out);
  }
  const Array columns = scratch_array(ctx, "spadix::reduce::columns", in.type, 1, in.cols);
  reduce_down<Join>(ctx, in, columns);
  reduce_down<Join>(ctx, columns.transposed(), out);
}

}  // namespace

void sum(const Context& ctx, const Array& in, const Array& out) { reduce<Plus>(ctx, in, out); }
void peak(const Context& ctx, const Array& in, const Array& out) { reduce<Larger>(ctx, in, out); }

void sum_of_squares(const Context& ctx, const Array& in, const Array& out) {
  const Array all =
      (in.transposed().is_contiguous() ? in : contiguous(ctx, in)).reshaped(in.size(), 1);
  const Array partial =
      scratch_array(ctx, "spadix::reduce::partial", in.type, ceil_div(all.rows, fan), 1);
  fold<Plus, true>(ctx, all, partial);
  reduce_down<Plus>(ctx, partial, out);
}

}  // namespace spadix::detail
