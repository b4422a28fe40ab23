#ifdef SPADIX_HAS_MUMPS

#include <algorithm>
#include <cmath>
#include <spadix/backends/runtime/vector_width.hpp>
#include <spadix/ops/implicit/front_algebra.hpp>

// The BLAS' dgemm, or for one column its dgemv. In mumps_blas.cpp.
extern "C" void spadix_mumps_dgemm(const char*, const char*, const int*, const int*, const int*,
                                   const double*, const double*, const int*, const double*,
                                   const int*, const double*, double*, const int*);

namespace spadix::detail {
namespace {

/// Most fronts are so small that LAPACK's and the BLAS' triangular routines would spend their time
/// on taking a buffer, under a lock. So panels are halved down to this, which plain loops take.
constexpr Offset narrow_panel = 8;

Offset first_half(Offset cols) { return ceil_div(cols / 2, narrow_panel) * narrow_panel; }

/// Column `to` of `x`, from row `top` on, less `factor` times column `from`.
inline void subtract_column(const FrontBlock& x, Offset top, double factor, Offset from,
                            Offset to) {
  const double* __restrict source = &x(0, from);
  double* __restrict target = &x(0, to);
  for (Offset i = top; i < x.rows; ++i) target[i] -= factor * source[i];
}

inline void scale_column(const FrontBlock& x, Offset top, double factor, Offset j) {
  for (Offset i = top; i < x.rows; ++i) x(i, j) *= factor;
}

/// x = x l^-1, where both are zero above the diagonal.
void divide_panel(const Context& ctx, const FrontBlock& x, const FrontBlock& l) {
  if (x.cols <= narrow_panel) {
    return vectorised(ctx, [x, l] {
      for (Offset j = x.cols; j-- > 0;) {
        for (Offset c = j + 1; c < x.cols; ++c) subtract_column(x, 0, l(c, j), c, j);
        scale_column(x, 0, 1 / l(j, j), j);
      }
    });
  }
  const Offset left = first_half(x.cols);
  divide_panel(ctx, x.after(left), l.after(left));
  multiply_blocks(-1, x.after(left), l.panel(left).foot(), Turned::neither, 1,
                  x.panel(left).foot());
  divide_panel(ctx, x.panel(left), l.panel(left).head());
}

/// x = t^-1 x, for the upper triangle of `t`, or for the lower one with 1 on the diagonal.
void divide_by_triangle(const FrontBlock& t, bool is_upper, const FrontBlock& x) {
  const Offset n = x.rows;
  if (n <= narrow_panel) {
    for (Offset step = 0; step < n; ++step) {
      const Offset k = is_upper ? n - 1 - step : step;
      const double reciprocal = is_upper ? 1 / t(k, k) : 1;
      for (Offset j = 0; j < x.cols; ++j) {
        const double solved = x(k, j) *= reciprocal;
        for (Offset i = is_upper ? 0 : k + 1; i < (is_upper ? k : n); ++i)
          x(i, j) -= t(i, k) * solved;
      }
    }
    return;
  }
  const Offset top = first_half(n);
  const Offset starts[] = {is_upper ? top : 0, is_upper ? 0 : top};
  const Offset counts[] = {is_upper ? n - top : top, is_upper ? top : n - top};
  const auto rows = [&](int k) { return x.part(starts[k], 0, counts[k], x.cols); };
  const auto block = [&](int i, int j) {
    return t.part(starts[i], starts[j], counts[i], counts[j]);
  };
  divide_by_triangle(block(0, 0), is_upper, rows(0));
  multiply_blocks(-1, block(1, 0), rows(0), Turned::neither, 1, rows(1));
  divide_by_triangle(block(1, 1), is_upper, rows(1));
}

void exchange_rows(const FrontBlock& x, Offset i, Offset k) {
  for (Offset j = 0; j < x.cols && i != k; ++j) std::swap(x(i, j), x(k, j));
}

/// The LU factors of `count` columns of `a`, from `first` on. The rows of b move with its own.
bool factor_columns(const FrontBlock& a, Offset first, Offset count, const FrontBlock& b) {
  const FrontBlock panel = a.part(first, first, a.rows - first, count);
  if (count > narrow_panel) {
    const Offset left = first_half(count);
    if (!factor_columns(a, first, left, b)) return false;
    const FrontBlock beside = panel.part(0, left, left, count - left);
    divide_by_triangle(panel.panel(left).head(), false, beside);
    multiply_blocks(-1, panel.panel(left).foot(), beside, Turned::neither, 1, panel.after(left));
    return factor_columns(a, first + left, count - left, b);
  }
  for (Offset j = 0; j < count; ++j) {
    Offset best = j;
    for (Offset i = j + 1; i < panel.rows; ++i)
      best = std::abs(panel(i, j)) > std::abs(panel(best, j)) ? i : best;
    if (panel(best, j) == 0) return false;
    exchange_rows(a, first + j, first + best);
    exchange_rows(b, first + j, first + best);
    scale_column(panel, j + 1, 1 / panel(j, j), j);
    for (Offset c = j + 1; c < count; ++c) subtract_column(panel, j + 1, panel(j, c), j, c);
  }
  return true;
}

}  // namespace

void multiply_blocks(double alpha, const FrontBlock& a, const FrontBlock& b, Turned turned,
                     double beta, const FrontBlock& c) {
  const Offset inner = turned == Turned::first ? a.rows : a.cols;
  if (c.rows == 0 || c.cols == 0 || (inner == 0 && beta == 1)) return;
  const int extents[] = {static_cast<int>(c.rows), static_cast<int>(c.cols),
                         static_cast<int>(inner)};
  const int strides[] = {static_cast<int>(a.stride), static_cast<int>(b.stride),
                         static_cast<int>(c.stride)};
  spadix_mumps_dgemm(turned == Turned::first ? "T" : "N", turned == Turned::second ? "T" : "N",
                     &extents[0], &extents[1], &extents[2], &alpha, a.data, &strides[0], b.data,
                     &strides[1], &beta, c.data, &strides[2]);
}

void multiply_lower(double alpha, const FrontBlock& a, const FrontBlock& b, Turned turned,
                    double beta, const FrontBlock& c) {
  const Offset step = std::clamp<Offset>(c.rows / 128 * 16, 48, 256);
  for (Offset j = 0; j < c.cols; j += step) {
    const Offset height = c.rows - j;
    const Offset width = std::min(step, c.cols - j);
    multiply_blocks(
        alpha,
        turned == Turned::first ? a.part(0, j, a.rows, height) : a.part(j, 0, height, a.cols),
        turned == Turned::second ? b.part(j, 0, width, b.cols) : b.part(0, j, b.rows, width),
        turned, beta, c.part(j, j, height, width));
  }
}

void copy_block(const FrontBlock& source, const FrontBlock& target) {
  for (Offset j = 0; j < source.cols; ++j) std::copy_n(&source(0, j), source.rows, &target(0, j));
}

void clear_block(const FrontBlock& block) {
  if (block.stride == block.rows) {
    std::fill_n(block.data, block.rows * block.cols, 0.0);
    return;
  }
  for (Offset j = 0; j < block.cols; ++j) std::fill_n(&block(0, j), block.rows, 0.0);
}

void mirror_block(const FrontBlock& block, Offset count, double sign) {
  constexpr Offset tile = 16;
  for (Offset left = 0; left < count; left += tile) {
    for (Offset i = left + 1; i < block.rows; ++i) {
      const Offset end = std::min({left + tile, count, i});
      for (Offset j = left; j < end; ++j) block(j, i) = sign * block(i, j);
    }
  }
  for (Offset j = 0; j < count && sign < 0; ++j) block(j, j) = 0;
}

bool factor_panel(const Context& ctx, const FrontBlock& panel) {
  if (panel.cols <= narrow_panel) {
    bool is_positive = true;
    vectorised(ctx, [panel, &is_positive] {
      for (Offset j = 0; j < panel.cols && is_positive; ++j) {
        for (Offset c = 0; c < j; ++c) subtract_column(panel, j, panel(j, c), c, j);
        is_positive = panel(j, j) > 0;
        if (!is_positive) break;
        panel(j, j) = std::sqrt(panel(j, j));
        scale_column(panel, j + 1, 1 / panel(j, j), j);
      }
    });
    return is_positive;
  }
  const Offset left = first_half(panel.cols);
  if (!factor_panel(ctx, panel.panel(left))) return false;
  const FrontBlock below = panel.panel(left).foot();
  multiply_lower(-1, below, below, Turned::second, 1, panel.after(left));
  return factor_panel(ctx, panel.after(left));
}

void invert_panel(const Context& ctx, const FrontBlock& panel, const FrontBlock& result) {
  copy_block(panel, result);
  clear_block(result.head());
  for (Offset j = 0; j < result.cols; ++j) result(j, j) = 1;
  divide_panel(ctx, result, panel.head());
}

bool solve_square(const FrontBlock& a, const FrontBlock& b) {
  if (!factor_columns(a, 0, a.cols, b)) return false;
  divide_by_triangle(a, false, b);
  divide_by_triangle(a, true, b);
  return true;
}

}  // namespace spadix::detail

#endif
