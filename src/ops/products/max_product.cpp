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
  RowEntries rows;
  Triple<Scalar> t;

  KOKKOS_FUNCTION void operator()(Offset i, Offset j) const {
    Scalar best = 0;
    const Span row = rows.row(i);
    for (Offset p = row.begin; p < row.end; ++p) {
      const Scalar product = t.a[rows.entry(p)] * t.x(rows.columns[p], j);
      if (p == row.begin || product > best || math::isnan(product)) best = product;
    }
    t.y(i, j) = best;
  }
};

/// Sums along the rows of a into y, or along its columns into x.
template <class Scalar>
struct WinnersByLine {
  RowEntries lines;
  Triple<Scalar> product;
  Triple<Scalar> factors;
  bool into_y;

  KOKKOS_FUNCTION void operator()(Offset line, Offset j) const {
    double sum = 0;
    const Span own = lines.row(line);
    for (Offset p = own.begin; p < own.end; ++p) {
      const Offset entry = lines.entry(p);
      const Offset other = lines.columns[p];
      if (product.wins(entry, into_y ? line : other, into_y ? other : line, j)) {
        sum += factors.a[entry] * (into_y ? factors.x : factors.y)(other, j);
      }
    }
    (into_y ? factors.y : factors.x)(line, j) = static_cast<Scalar>(sum);
  }
};

template <class Scalar>
struct WinnersByEntry {
  Triple<Scalar> product;
  Triple<Scalar> factors;
  Offset width;
  bool transposed;

  KOKKOS_FUNCTION void operator()(Offset entry, Offset row, Offset column) const {
    const Offset i = transposed ? column : row;
    const Offset k = transposed ? row : column;
    double sum = 0;
    for (Offset j = 0; j < width; ++j) {
      if (product.wins(entry, i, k, j)) sum += factors.x(k, j) * factors.y(i, j);
    }
    factors.a[entry] = static_cast<Scalar>(sum);
  }
};

}  // namespace

void max_product(const Context& ctx, const Operand& a, const Array& x, const Array& y) {
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_elements(ctx, "spadix::max_product::rows", y.rows, y.cols,
                 MaxProduct<Scalar>{row_entries(ctx, a.support), Triple<Scalar>({a.values, x, y})},
                 work_per_row(a.support));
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
      return for_entries(ctx, "spadix::sum_winners::entries", support.structure,
                         WinnersByEntry<Scalar>{known, summed, width, support.transposed});
    }
    const Support lines = target == 2 ? support : support.flipped();
    for_elements(ctx, "spadix::sum_winners::lines", lines.rows(), width,
                 WinnersByLine<Scalar>{row_entries(ctx, lines), known, summed, target == 2},
                 work_per_row(lines));
  });
}

}  // namespace spadix::detail
