// Loops over the elements of strided matrices, in the order of the output's memory.
#pragma once

#include <algorithm>
#include <spadix/backends/primitives/loops.hpp>
#include <spadix/backends/runtime/strided.hpp>

namespace spadix::detail {

/// Whether consecutive elements of `a` in memory run down its columns.
template <class T>
bool runs_by_columns(const Strided<T>& a, Offset rows, Offset cols) {
  return rows > 1 && (cols == 1 || a.row_stride < a.col_stride);
}

/// Whether each step along a row of `a` moves further in memory than a step down a column.
template <class T>
bool runs_across(const Strided<T>& a, Offset rows) {
  return rows > 1 && a.row_stride > 0 && a.row_stride < a.col_stride;
}

/// The rows [top, bottom) of the columns [left, right).
struct Rectangle {
  Offset top;
  Offset bottom;
  Offset left;
  Offset right;
};

/// On a host, runs `body` on rectangles that cover a matrix: runs of rows or, `in_blocks`, small
/// squares. Those are for operands that lie in the other order than the output, each of whose cache
/// lines is then loaded once.
void for_rectangles(const Context& ctx, const char* label, Offset rows, Offset cols,
                    Offset work_per_item, bool in_blocks, FunctionRef<const Rectangle&> body);

/// The same with body(i, begin, end) for each of their rows, in the widest vectors.
template <class Body>
void for_row_pieces(const Context& ctx, const char* label, Offset rows, Offset cols,
                    Offset work_per_item, bool in_blocks, const Body& body) {
  for_rectangles(ctx, label, rows, cols, work_per_item, in_blocks, [&](const Rectangle& piece) {
    vectorised(ctx, [&] {
      const Rectangle own = piece;
      for (Offset i = own.top; i < own.bottom; ++i) body(i, own.left, own.right);
    });
  });
}

template <class Body>
struct FlatElement {
  Body body;
  Offset cols;

  KOKKOS_FUNCTION void operator()(Offset k) const { body(k / cols, k % cols); }
};

/// Neighbouring threads take a square of elements, so that both orders use whole memory sectors.
template <class Body>
struct SquareElement {
  static constexpr Offset side = 8;

  Body body;
  Offset rows;
  Offset cols;
  Offset across;

  KOKKOS_FUNCTION void operator()(Offset k) const {
    const Offset square = k / (side * side);
    const Offset i = square / across * side + k / side % side;
    const Offset j = square % across * side + k % side;
    if (i < rows && j < cols) body(i, j);
  }
};

/// Runs body(i, j) for each element, with j varying fastest.
template <class Body>
void for_elements(const Context& ctx, const char* label, Offset rows, Offset cols, const Body& body,
                  Offset work_per_item = 4) {
  if (ctx.schedule() == Schedule::teams) {
    for_each(ctx, label, rows * cols, FlatElement<Body>{body, cols}, work_per_item);
    return;
  }
  for_row_pieces(ctx, label, rows, cols, work_per_item, false,
                 [&](Offset i, Offset begin, Offset end) {
                   const Body local = body;
                   for (Offset j = begin; j < end; ++j) local(i, j);
                 });
}

template <class Scalar, class Function>
struct MapElement {
  Function function;
  Strided<const Scalar> a;
  Strided<const Scalar> b;
  Strided<Scalar> out;

  KOKKOS_FUNCTION void operator()(Offset i, Offset j) const {
    out(i, j) = function(a(i, j), b(i, j));
  }

  // With the strides known at compile time, the compiler vectorises the loop.
  template <int a_step, int b_step>
  bool try_run(Offset i, Offset begin, Offset end) const {
    if (out.col_stride != 1 || a.col_stride != a_step || b.col_stride != b_step) return false;
    const Function f = function;
    const Scalar* x = &a(i, 0);
    const Scalar* y = &b(i, 0);
    Scalar* z = &out(i, 0);
    for (Offset j = begin; j < end; ++j) z[j] = f(x[j * a_step], y[j * b_step]);
    return true;
  }

  void run(Offset i, Offset begin, Offset end) const {
    if (try_run<1, 1>(i, begin, end) || try_run<1, 0>(i, begin, end) ||
        try_run<0, 1>(i, begin, end) || try_run<0, 0>(i, begin, end)) {
      return;
    }
    for (Offset j = begin; j < end; ++j) (*this)(i, j);
  }
};

/// out(i, j) = function(a(i, j), b(i, j)). `out` may be exactly `a` or `b`.
template <class Scalar, class Function>
void map_elements(const Context& ctx, const char* label, Offset rows, Offset cols,
                  const Function& function, Strided<const Scalar> a, Strided<const Scalar> b,
                  Strided<Scalar> out) {
  if (runs_by_columns(out, rows, cols)) {
    std::swap(rows, cols);
    a = a.transposed();
    b = b.transposed();
    out = out.transposed();
  }
  if (a.row_stride == cols * a.col_stride && b.row_stride == cols * b.col_stride &&
      out.row_stride == cols * out.col_stride) {
    cols *= rows;
    rows = 1;
  }
  const MapElement<Scalar, Function> map{function, a, b, out};
  const bool crosses = runs_across(a, rows) || runs_across(b, rows);
  if (ctx.schedule() == Schedule::teams) {
    using Square = SquareElement<MapElement<Scalar, Function>>;
    const Offset across = ceil_div(cols, Square::side);
    const Offset squares = ceil_div(rows, Square::side) * across;
    if (crosses && std::min(rows, cols) >= Square::side / 2) {
      for_each(ctx, label, squares * Square::side * Square::side, Square{map, rows, cols, across});
    } else {
      for_each(ctx, label, rows * cols, FlatElement<MapElement<Scalar, Function>>{map, cols});
    }
    return;
  }
  for_row_pieces(ctx, label, rows, cols, 2, crosses,
                 [&](Offset i, Offset begin, Offset end) { map.run(i, begin, end); });
}

}  // namespace spadix::detail
