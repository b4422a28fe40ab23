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

/// On a host, runs body(i, begin, end) over row pieces that cover a rows x cols matrix.
template <class Body>
void for_row_pieces(const Context& ctx, const char* label, Offset rows, Offset cols,
                    Offset work_per_item, const Body& body) {
  for_ranges(ctx, label, rows * cols, work_per_item, [&](Offset begin, Offset end) {
    for (Offset i = begin / cols; i * cols < end; ++i) {
      body(i, std::max<Offset>(begin - i * cols, 0), std::min(end - i * cols, cols));
    }
  });
}

/// Whether each step along a row of `a` moves further in memory than a step down a column.
template <class T>
bool runs_across(const Strided<T>& a, Offset rows) {
  return rows > 1 && a.row_stride > 0 && a.row_stride < a.col_stride;
}

/// The same in small blocks, for operands that lie in the other order than the output: each of
/// their cache lines is then loaded once.
template <class Body>
void for_blocks_of(const Context& ctx, const char* label, Offset rows, Offset cols,
                   const Body& body) {
  constexpr Offset side = 64;
  const Offset across = ceil_div(cols, side);
  const Offset work = 2 * std::min(rows, side) * std::min(cols, side);
  for_ranges(ctx, label, ceil_div(rows, side) * across, work, [&](Offset first, Offset last) {
    for (Offset block = first; block < last; ++block) {
      const Offset top = block / across * side;
      const Offset left = block % across * side;
      for (Offset i = top; i < std::min(top + side, rows); ++i) {
        body(i, left, std::min(left + side, cols));
      }
    }
  });
}

template <class Body>
struct FlatElement {
  Body body;
  Offset cols;

  KOKKOS_FUNCTION void operator()(Offset k) const { body(k / cols, k % cols); }
};

/// Runs body(i, j) for each element, with j varying fastest.
template <class Body>
void for_elements(const Context& ctx, const char* label, Offset rows, Offset cols, const Body& body,
                  Offset work_per_item = 4) {
  if (ctx.schedule() == Schedule::teams) {
    for_each(ctx, label, rows * cols, FlatElement<Body>{body, cols}, work_per_item);
    return;
  }
  for_row_pieces(ctx, label, rows, cols, work_per_item, [&](Offset i, Offset begin, Offset end) {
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
  if (ctx.schedule() == Schedule::teams) {
    for_each(ctx, label, rows * cols, FlatElement<MapElement<Scalar, Function>>{map, cols});
  } else if (runs_across(a, rows) || runs_across(b, rows)) {
    for_blocks_of(ctx, label, rows, cols,
                  [&](Offset i, Offset begin, Offset end) { map.run(i, begin, end); });
  } else {
    for_row_pieces(ctx, label, rows, cols, 2,
                   [&](Offset i, Offset begin, Offset end) { map.run(i, begin, end); });
  }
}

}  // namespace spadix::detail
