#include <spadix/backends/runtime/compat.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/ops/products/max_product.hpp>
#include <spadix/ops/products/members.hpp>

namespace spadix::detail {
namespace {

template <class Scalar>
struct Triple {
  explicit Triple(const ProductArrays& arrays)
      : a(values_by_member<Scalar>(arrays[0])),
        x(arrays[1].strided_batch<Scalar>()),
        y(arrays[2].strided_batch<Scalar>()) {}

  KOKKOS_FUNCTION bool wins(Offset b, Offset entry, Offset i, Offset k, Offset j) const {
    return a(b, entry) * x(b, k, j) == y(b, i, j);
  }

  Strided<Scalar> a;
  StridedBatch<Scalar> x;
  StridedBatch<Scalar> y;
};

/// The schedule's lines are numbered through all the members.
struct MemberLine : Span {
  MemberItem own;
};

template <class Scalar>
struct MaxProduct {
  using Total = Scalar;

  RowEntries rows;
  Offset count;  // of a member's rows
  Triple<Scalar> t;

  KOKKOS_FORCEINLINE_FUNCTION static Scalar join(Scalar a, Scalar b) {
    return b > a || math::isnan(b) ? b : a;
  }
  KOKKOS_FORCEINLINE_FUNCTION MemberLine line(Offset k) const {
    const MemberItem row(k, count);
    return {rows.row(row.index), row};
  }
  KOKKOS_FORCEINLINE_FUNCTION Scalar total(const MemberLine& row, Offset j, Steps steps) const {
    const Offset b = row.own.member;
    Scalar best = row.size() == 0 ? 0 : -Scalar(INFINITY);
    for (Offset p = steps.begin; p < steps.end; p += steps.step)
      best = join(best, t.a(b, rows.entry(p)) * t.x(b, rows.columns[p], j));
    return best;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset k, Offset j, Scalar best) const {
    const MemberItem row(k, count);
    t.y(row.member, row.index, j) = best;
  }
};

/// Sums along the rows of a into y, or along its columns into x.
template <class Scalar>
struct WinnersByLine : Adds<double> {
  RowEntries lines;
  Offset count;  // of a member's lines
  Triple<Scalar> product;
  Triple<Scalar> factors;
  bool into_y;
  Offset summed;

  KOKKOS_FORCEINLINE_FUNCTION MemberLine line(Offset k) const {
    const MemberItem own(k, count);
    return {lines.row(own.index), own};
  }
  KOKKOS_FORCEINLINE_FUNCTION double total(const MemberLine& line, Offset j, Steps steps) const {
    const Offset own = line.own.index;
    double sum = 0;
    for (Offset b = line.own.member; b < line.own.member + summed; ++b) {
      for (Offset p = steps.begin; p < steps.end; p += steps.step) {
        const Offset entry = lines.entry(p);
        const Offset other = lines.columns[p];
        if (product.wins(b, entry, into_y ? own : other, into_y ? other : own, j))
          sum += factors.a(b, entry) * (into_y ? factors.x(b, other, j) : factors.y(b, other, j));
      }
    }
    return sum;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset k, Offset j, double sum) const {
    const MemberItem own(k, count);
    (into_y ? factors.y : factors.x)(own.member, own.index, j) = static_cast<Scalar>(sum);
  }
};

/// Sums over the dense columns into a. The schedule's columns are its members.
template <class Scalar>
struct WinnersByEntry : Adds<double> {
  struct Line : Span {
    Offset entry;
  };

  Positions at;
  Triple<Scalar> product;
  Triple<Scalar> factors;
  Offset width;
  bool transposed;
  Offset summed;

  KOKKOS_FORCEINLINE_FUNCTION Line line(Offset entry) const { return {{0, width}, entry}; }
  KOKKOS_FORCEINLINE_FUNCTION double total(const Line& line, Offset member, Steps steps) const {
    const Offset i = transposed ? at.column(line.entry) : at.row(line.entry);
    const Offset k = transposed ? at.row(line.entry) : at.column(line.entry);
    double sum = 0;
    for (Offset b = member; b < member + summed; ++b) {
      for (Offset j = steps.begin; j < steps.end; j += steps.step) {
        if (product.wins(b, line.entry, i, k, j)) sum += factors.x(b, k, j) * factors.y(b, i, j);
      }
    }
    return sum;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset entry, Offset member, double sum) const {
    factors.a(member, entry) = static_cast<Scalar>(sum);
  }
};

}  // namespace

void max_product(const Context& ctx, const Operand& a, const Array& x, const Array& y) {
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    reduce_spans(
        ctx, "spadix::max_product::rows", y.members * y.rows, y.cols, mean_length(a.support),
        MaxProduct<Scalar>{row_entries(ctx, a.support), y.rows, Triple<Scalar>({a.values, x, y})});
  });
}

void sum_winners(const Context& ctx, const Support& support, const ProductArrays& product,
                 const ProductArrays& factors, std::size_t target) {
  const Offset width = product[2].cols;
  const Array& result = factors[target];
  Offset summed = 1;
  for (std::size_t k = 0; k < 3 && summed == 1; ++k)
    summed = summed_members(result, product[k], factors[k]);
  with_scalar(result.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const Triple<Scalar> known(product);
    const Triple<Scalar> terms(factors);
    if (target == 0) {
      return reduce_spans(ctx, "spadix::sum_winners::entries", support.nnz(), result.members,
                          summed * width,
                          WinnersByEntry<Scalar>{{},
                                                 positions_of(ctx, support.structure),
                                                 known,
                                                 terms,
                                                 width,
                                                 support.transposed,
                                                 summed});
    }
    const Support lines = target == 2 ? support : support.flipped();
    reduce_spans(ctx, "spadix::sum_winners::lines", result.members * lines.rows(), width,
                 summed * mean_length(lines),
                 WinnersByLine<Scalar>{
                     {}, row_entries(ctx, lines), lines.rows(), known, terms, target == 2, summed});
  });
}

}  // namespace spadix::detail
