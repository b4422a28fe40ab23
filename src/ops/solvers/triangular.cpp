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

/// The same for complex values, and vectors in real form. A crew has one sum, so one thread takes
/// each row.
template <class Scalar>
struct SubstitutePairs : Substitute<Scalar> {
  template <class Crew>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Crew& crew, Offset i, Offset j) const {
    crew.once([&] { solve_row(i, j); });
  }

  KOKKOS_FUNCTION void solve_row(Offset i, Offset j) const {
    const auto& [split, pairs, given, found, is_lower, is_unit] =
        static_cast<const Substitute<Scalar>&>(*this);
    double re = given(2 * i, j);
    double im = given(2 * i + 1, j);
    const Offset end = is_lower ? split.middle[i] : split.offsets[i + 1];
    for (Offset p = is_lower ? split.offsets[i] : split.above(i); p < end; ++p) {
      const Offset k = Offset{2} * split.columns[p];
      re -= double{pairs[2 * p]} * found(k, j) - double{pairs[2 * p + 1]} * found(k + 1, j);
      im -= double{pairs[2 * p]} * found(k + 1, j) + double{pairs[2 * p + 1]} * found(k, j);
    }
    // The pivot is scaled, so that its square stays in range.
    const double c = is_unit ? 1 : pairs[2 * split.middle[i]];
    const double s = is_unit ? 0 : pairs[2 * split.middle[i] + 1];
    const double size = math::fabs(c) > math::fabs(s) ? c : s;
    const double u = c / size;
    const double v = s / size;
    found(2 * i, j) = static_cast<Scalar>((re * u + im * v) / (u * u + v * v) / size);
    found(2 * i + 1, j) = static_cast<Scalar>((im * u - re * v) / (u * u + v * v) / size);
  }
};

/// A batch as more columns, or with a thread for each member.
template <class Kernel>
struct SubstituteMembers {
  Kernel first;
  Offset value_stride;
  Offset b_stride;
  Offset x_stride;
  Offset rows;
  Offset cols;

  KOKKOS_FUNCTION Kernel member(Offset m) const {
    Kernel own = first;
    own.values += m * value_stride;
    own.b.data += m * b_stride;
    own.x.data += m * x_stride;
    return own;
  }
  template <class Crew>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Crew& crew, Offset i, Offset j) const {
    member(j / cols)(crew, i, j % cols);
  }
  KOKKOS_FUNCTION void operator()(Offset m) const {
    const Kernel own = member(m);
    for (Offset k = 0; k < rows; ++k) {
      for (Offset j = 0; j < cols; ++j) own(Alone(), own.lower ? k : rows - 1 - k, j);
    }
  }
};

template <class Kernel>
void substitute(const Context& ctx, const Operand& a, Triangle triangle, const Kernel& kernel,
                const Array& b, const Array& x) {
  const char* label = "spadix::solve_triangular::rows";
  if (x.members == 1)
    return for_levels(ctx, label, *levels_of(ctx, a.support, triangle), x.cols, kernel);
  const Array values = is_complex(a.values.type) ? a.values.part(0) : a.values;
  const SubstituteMembers<Kernel> all{kernel,
                                      values.repeated(x.members).member_stride,
                                      b.repeated(x.members).member_stride,
                                      x.member_stride,
                                      a.rows(),
                                      x.cols};
  if (ctx.schedule() == Schedule::tiles && x.members >= ctx.threads())
    return for_each(ctx, label, x.members, all, (8 * a.rows() + 4 * a.support.nnz()) * x.cols);
  for_levels(ctx, label, *levels_of(ctx, a.support, triangle), x.members * x.cols, all);
}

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
  Offset order;
  Offset entries;
  int parts;

  KOKKOS_FUNCTION bool operator()(Offset k) const {
    const Offset member = k < order ? 0 : k / order;
    const Offset i = k - member * order;
    if (!rows.has_diagonal(i)) return true;
    const Scalar* pivot = values + (member * entries + rows.middle[i]) * parts;
    return !(math::fabs(pivot[0]) + math::fabs(pivot[parts - 1]) > 0);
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
    const Substitute<Scalar> kernel{split_rows(ctx, a.support),  a.values.as<const Scalar>(),
                                    b.strided<const Scalar>(),   x.strided<Scalar>(),
                                    triangle == Triangle::lower, diagonal == Diagonal::unit};
    if constexpr (has_complex) {
      if (is_complex(a.values.type))
        return substitute(ctx, a, triangle, SubstitutePairs<Scalar>{kernel}, b, x);
    }
    substitute(ctx, a, triangle, kernel, b, x);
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
  with_scalar(real_type(a.values.type), [&](auto zero) {
    using Scalar = decltype(zero);
    row = find_first(
        ctx, "spadix::solve::pivots", a.values.members * a.rows(),
        IsBadPivot<Scalar>{split_rows(ctx, a.support), a.values.as<const Scalar>(), a.rows(),
                           a.support.nnz(), is_complex(a.values.type) ? 2 : 1});
  });
  return row;
}

}  // namespace spadix::detail
