// A sum is a tree of folds, each of which adds up to `fan` slices of its input. The tree depends on
// the shape alone, so results repeat on any thread count, and rounding grows with its depth.
#include <spadix/backends/elementwise.hpp>
#include <spadix/ops/sum.hpp>

namespace spadix::detail {
namespace {

constexpr Offset fan = 16;

/// out(i, j) = sum_k in(i + k * kept, j)
template <class Scalar>
struct Fold {
  Strided<const Scalar> in;
  Strided<Scalar> out;
  Offset rows;
  Offset kept;
  bool down_columns;

  KOKKOS_FUNCTION void operator()(Offset outer, Offset inner) const {
    const Offset i = down_columns ? inner : outer;
    const Offset j = down_columns ? outer : inner;
    Scalar total = 0;
    for (Offset row = i; row < rows; row += kept) total += in(row, j);
    out(i, j) = total;
  }
};

void fold(const Context& ctx, const Array& in, const Array& out) {
  with_scalar(in.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const auto source = in.strided<const Scalar>();
    const bool down = runs_by_columns(source, out.rows, out.cols);
    for_elements(ctx, "spadix::sum::fold", down ? out.cols : out.rows, down ? out.rows : out.cols,
                 Fold<Scalar>{source, out.strided<Scalar>(), in.rows, out.rows, down}, fan);
  });
}

void sum_down(const Context& ctx, Array in, const Array& out) {
  while (in.rows > fan) {
    const Array partial =
        scratch_array(ctx, "spadix::sum::partial", in.type, ceil_div(in.rows, fan), in.cols);
    fold(ctx, in, partial);
    in = partial;
  }
  fold(ctx, in, out);
}

}  // namespace

void sum(const Context& ctx, const Array& in, const Array& out) {
  if (in.cols == out.cols) return sum_down(ctx, in, out);
  if (in.rows == out.rows) return sum_down(ctx, in.transposed(), out.transposed());
  if (in.is_contiguous() || in.transposed().is_contiguous()) {
    return sum_down(ctx, in.reshaped(in.size(), 1), out);
  }
  const Array columns = scratch_array(ctx, "spadix::sum::columns", in.type, 1, in.cols);
  sum_down(ctx, in, columns);
  sum_down(ctx, columns.transposed(), out);
}

}  // namespace spadix::detail
