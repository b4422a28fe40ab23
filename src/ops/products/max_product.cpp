#include <spadix/backends/runtime/compat.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/ops/products/max_product.hpp>

namespace spadix::detail {
namespace {

template <class Scalar>
struct Triple {
  explicit Triple(const ProductArrays& arrays)
      : a(arrays[0].strided<Scalar>().row(0)),
        x(arrays[1].strided<Scalar>()),
        y(arrays[2].strided<Scalar>()) {}

  KOKKOS_FUNCTION bool wins(Offset entry, Offset i, Offset k, Offset j) const {
    return a[entry] * x(k, j) == y(i, j);
  }

  StridedRow<Scalar> a;
  Strided<Scalar> x;
  Strided<Scalar> y;
};

template <class Scalar>
struct MaxProduct {
  using Total = Scalar;

  RowEntries rows;
  Triple<Scalar> t;

  KOKKOS_FORCEINLINE_FUNCTION static Scalar join(Scalar a, Scalar b) {
    return b > a || math::isnan(b) ? b : a;
  }
  KOKKOS_FORCEINLINE_FUNCTION Span line(Offset i) const { return rows.row(i); }
  KOKKOS_FORCEINLINE_FUNCTION Scalar total(Span row, Offset j, Steps steps) const {
    Scalar best = row.size() == 0 ? 0 : -Scalar(INFINITY);
    for (Offset p = steps.begin; p < steps.end; p += steps.step)
      best = join(best, t.a[rows.entry(p)] * t.x(rows.columns[p], j));
    return best;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset i, Offset j, Scalar best) const {
    t.y(i, j) = best;
  }
};

/// Sums along the rows of a into y, or along its columns into x.
template <class Scalar>
struct WinnersByLine : Adds<double> {
  struct Line : Span {
    Offset own;
  };

  RowEntries lines;
  Triple<Scalar> product;
  Triple<Scalar> factors;
  bool into_y;

  KOKKOS_FORCEINLINE_FUNCTION Line line(Offset k) const { return {lines.row(k), k}; }
  KOKKOS_FORCEINLINE_FUNCTION double total(const Line& line, Offset j, Steps steps) const {
    double sum = 0;
    for (Offset p = steps.begin; p < steps.end; p += steps.step) {
      const Offset entry = lines.entry(p);
      const Offset other = lines.columns[p];
      if (product.wins(entry, into_y ? line.own : other, into_y ? other : line.own, j)) {
        sum += factors.a[entry] * (into_y ? factors.x(other, j) : factors.y(other, j));
      }
    }
    return sum;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset k, Offset j, double sum) const {
    (into_y ? factors.y(k, j) : factors.x(k, j)) = static_cast<Scalar>(sum);
  }
};

/// Sums over the dense columns into a.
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

  KOKKOS_FORCEINLINE_FUNCTION Line line(Offset entry) const { return {{0, width}, entry}; }
  KOKKOS_FORCEINLINE_FUNCTION double total(const Line& line, Offset /*column*/, Steps steps) const {
    const Offset i = transposed ? at.column(line.entry) : at.row(line.entry);
    const Offset k = transposed ? at.row(line.entry) : at.column(line.entry);
    double sum = 0;
    for (Offset j = steps.begin; j < steps.end; j += steps.step) {
      if (product.wins(line.entry, i, k, j)) sum += factors.x(k, j) * factors.y(i, j);
    }
    return sum;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset entry, Offset /*column*/, double sum) const {
    factors.a[entry] = static_cast<Scalar>(sum);
  }
};

}  // namespace

void max_product(const Context& ctx, const Operand& a, const Array& x, const Array& y) {
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    reduce_spans(ctx, "spadix::max_product::rows", y.rows, y.cols, mean_length(a.support),
                 MaxProduct<Scalar>{row_entries(ctx, a.support), Triple<Scalar>({a.values, x, y})});
  });
}

void sum_winners(const Context& ctx, const Support& support, const ProductArrays& product,
                 const ProductArrays& factors, std::size_t target) {
  const Offset width = product[2].cols;
  with_scalar(product[2].type, [&](auto zero) {
    using Scalar = decltype(zero);
    const Triple<Scalar> known(product);
    const Triple<Scalar> summed(factors);
    if (target == 0) {
      return reduce_spans(
          ctx, "spadix::sum_winners::entries", support.nnz(), 1, width,
          WinnersByEntry<Scalar>{
              {}, positions_of(ctx, support.structure), known, summed, width, support.transposed});
    }
    const Support lines = target == 2 ? support : support.flipped();
    reduce_spans(ctx, "spadix::sum_winners::lines", lines.rows(), width, mean_length(lines),
                 WinnersByLine<Scalar>{{}, row_entries(ctx, lines), known, summed, target == 2});
  });
}

}  // namespace spadix::detail
