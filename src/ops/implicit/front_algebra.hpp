// The dense steps of front_factor.hpp, on blocks in host memory. Nearly all their work is in the
// BLAS' products, which take its threads only outside a parallel loop.
#pragma once

#include <spadix/backends/runtime/context.hpp>

namespace spadix::detail {

/// A matrix whose columns lie `stride` apart.
struct FrontBlock {
  double* data;
  Offset rows;
  Offset cols;
  Offset stride;

  double& operator()(Offset i, Offset j) const { return data[i + j * stride]; }
  FrontBlock part(Offset top, Offset left, Offset height, Offset width) const {
    return {data + top + left * stride, height, width, stride};
  }
  /// The first `count` columns.
  FrontBlock panel(Offset count) const { return part(0, 0, rows, count); }
  /// Of a panel: its square, and the rows below that.
  FrontBlock head() const { return part(0, 0, cols, cols); }
  FrontBlock foot() const { return part(cols, 0, rows - cols, cols); }
  /// Without the first `count` rows and columns.
  FrontBlock after(Offset count) const {
    return count == cols ? FrontBlock{data, rows - count, 0, stride}
                         : part(count, count, rows - count, cols - count);
  }
};

/// Which factor of a product is transposed.
enum class Turned { neither, first, second };

/// c = alpha a b + beta c
void multiply_blocks(double alpha, const FrontBlock& a, const FrontBlock& b, Turned turned,
                     double beta, const FrontBlock& c);
/// The same on and below the diagonal of c. What is left above it has no meaning.
void multiply_lower(double alpha, const FrontBlock& a, const FrontBlock& b, Turned turned,
                    double beta, const FrontBlock& c);

void copy_block(const FrontBlock& source, const FrontBlock& target);
void clear_block(const FrontBlock& block);
/// Makes the first `count` rows of a square block `sign` times its first columns, from what lies
/// below the diagonal.
void mirror_block(const FrontBlock& block, Offset count, double sign);

/// Replaces the first columns of a symmetric matrix with those of its Cholesky factor. False if a
/// pivot is not positive.
bool factor_panel(const Context& ctx, const FrontBlock& panel);
/// Given such a panel [L; M], sets `result` to [L^-1; M L^-1].
void invert_panel(const Context& ctx, const FrontBlock& panel, const FrontBlock& result);

/// b = a^-1 b, with partial pivoting, which leaves the pivots on the diagonal of `a`. False if one
/// is 0.
bool solve_square(const FrontBlock& a, const FrontBlock& b);

}  // namespace spadix::detail
