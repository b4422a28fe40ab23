#include <spadix/backends/primitives/level_schedule.hpp>
#include <spadix/backends/primitives/search.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/ops/solvers/triangular.hpp>

namespace spadix::detail {
namespace {

/// Rows that are cut at the diagonal.
struct SplitRows {
  const Offset* offsets;
  const Index* columns;
  const Offset* middle;  // each row's first entry on or above the diagonal

  KOKKOS_FUNCTION bool has_diagonal(Offset i) const {
    return middle[i] < offsets[i + 1] && columns[middle[i]] == i;
  }
  KOKKOS_FUNCTION Offset above(Offset i) const { return middle[i] + (has_diagonal(i) ? 1 : 0); }
  template <class Scalar>
  KOKKOS_FUNCTION Scalar pivot(const Scalar* values, Offset i) const {
    return has_diagonal(i) ? values[middle[i]] : 0;
  }
};

Buffer<Offset> find_middles(const Context& ctx, const Support& support) {
  const auto groups = row_groups(ctx, support);
  const Offset* offsets = groups->offsets.get();
  const Index* columns = groups->columns.get();
  auto buffer = ctx.allocate<Offset>("spadix::pattern::diagonal", support.rows());
  Offset* middle = buffer.get();
  for_each(
      ctx, "spadix::pattern::diagonal", support.rows(),
      KOKKOS_LAMBDA(Offset i) {
        const Offset first = offsets[i];
        middle[i] = first + bisect(offsets[i + 1] - first,
                                   [&](Offset k) { return columns[first + k] >= i; });
      },
      16);
  return buffer;
}

SplitRows split_rows(const Context& ctx, const Support& support) {
  const auto groups = row_groups(ctx, support);
  return {groups->offsets.get(), groups->columns.get(),
          support.structure->cached(ctx, [&] { return find_middles(ctx, support); })->get()};
}

template <class Scalar>
struct Substitute {
  SplitRows rows;
  const Scalar* values;
  Strided<const Scalar> b;
  Strided<Scalar> x;
  bool lower;
  bool unit;

  template <class Crew>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Crew& crew, Offset i, Offset j) const {
    const Span known =
        lower ? Span{rows.offsets[i], rows.middle[i]} : Span{rows.above(i), rows.offsets[i + 1]};
    const auto rest = static_cast<Scalar>(crew.subtract(
        double{b(i, j)}, known, [&](Offset p) { return values[p] * x(rows.columns[p], j); }));
    crew.once([&] { x(i, j) = unit ? rest : rest / rows.pivot(values, i); });
  }
};

template <class Scalar>
struct Pivots {
  SplitRows rows;
  const Scalar* values;
  Scalar* out;

  KOKKOS_FUNCTION void operator()(Offset i) const { out[i] = rows.pivot(values, i); }
};

template <class Scalar>
struct IsBadPivot {
  SplitRows rows;
  const Scalar* values;

  KOKKOS_FUNCTION bool operator()(Offset i) const {
    const Scalar pivot = rows.pivot(values, i);
    return !(pivot > 0 || pivot < 0);
  }
};

}  // namespace

std::shared_ptr<const Levels> levels_of(const Context& ctx, const Support& support,
                                        Triangle triangle) {
  const bool backwards = triangle == Triangle::upper;
  return support.structure->cached(
      ctx, [&] { return find_levels(ctx, *row_groups(ctx, support), backwards); }, nullptr,
      {backwards, static_cast<Offset>(ctx.schedule()), ctx.threads()});
}

void solve_triangle(const Context& ctx, const Operand& a, Triangle triangle, Diagonal diagonal,
                    const Array& b, const Array& x) {
  with_scalar(x.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_levels(ctx, "spadix::solve_triangular::rows", *levels_of(ctx, a.support, triangle), x.cols,
               Substitute<Scalar>{split_rows(ctx, a.support), a.values.as<const Scalar>(),
                                  b.strided<const Scalar>(), x.strided<Scalar>(),
                                  triangle == Triangle::lower, diagonal == Diagonal::unit});
  });
}

Array diagonal_of(const Context& ctx, const Operand& a) {
  Array diagonal = scratch_array(ctx, "spadix::diagonal::values", a.values.type, a.rows(), 1);
  with_scalar(a.values.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_each(ctx, "spadix::diagonal::rows", a.rows(),
             Pivots<Scalar>{split_rows(ctx, a.support), a.values.as<const Scalar>(),
                            diagonal.as<Scalar>()});
  });
  return diagonal;
}

Offset first_bad_pivot(const Context& ctx, const Operand& a) {
  Offset row = 0;
  with_scalar(a.values.type, [&](auto zero) {
    using Scalar = decltype(zero);
    row = find_first(ctx, "spadix::solve::pivots", a.rows(),
                     IsBadPivot<Scalar>{split_rows(ctx, a.support), a.values.as<const Scalar>()});
  });
  return row;
}

}  // namespace spadix::detail
