#include <algorithm>
#include <spadix/backends/cpu/narrow_gemm.hpp>
#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/backends/primitives/host_loops.hpp>
#include <spadix/ops/implicit/tall_chunks.hpp>
#include <spadix/ops/products/spmm_kernel.hpp>

namespace spadix::detail {
namespace {

/// Few enough for a narrow block and its product to share the first-level cache.
constexpr Offset chunk_rows = 48;

/// A row's room, in whole cache lines.
Offset padded(Offset cols) { return ceil_div(cols, 8) * 8; }

/// sums += x^T y, on and above the diagonal at least.
void add_upper_products(const Context& ctx, Offset rows, Offset cols, Strided<const double> x,
                        Strided<const double> y, Strided<double> sums) {
  // From the right, where the panels are tallest, in the width that the product is fastest in.
  for (Offset end = cols; end > 0;) {
    const Offset left = std::max<Offset>(0, padded(end) - 16);
    narrow_gemm_here(ctx, {end, rows, end - left, 1, x.transposed(), y.from_column(left), 1,
                           sums.from_column(left)});
    end = left;
  }
}

}  // namespace

ChunkProduct::ChunkProduct(const Context& ctx, const Operand& a, const Array& x)
    : ctx_(ctx), rows_(row_groups(ctx, a.support)), values_(a.values), x_(x) {}

void ChunkProduct::operator()(Offset first, Offset count, Strided<double> y) const {
  auto kernel = make_spmm<double, false>(*rows_, 1, values_, x_, 0, x_);
  kernel.y = y;
  sum_rows_of_block(ctx_, kernel, {rows_->offsets.get() + first, 0, 0, count}, x_.cols);
}

Projection project_by_chunks(const Context& ctx, const Operand& a, const Operand* m,
                             const Array& x) {
  const Offset cols = x.cols;
  const Offset stride = padded(cols);
  const Offset chunks = ceil_div(x.rows, chunk_rows);
  const int parts = count_parts(ctx, x.size() * stride / 4);
  const ChunkProduct times_a(ctx, a, x);
  const ChunkProduct times_m(ctx, m != nullptr ? *m : a, x);
  // For each part: the two sums, and a chunk of a product.
  const Offset height = 2 * cols + chunk_rows;
  const Array memory = tall_block(ctx, parts * height, stride);
  for_parts(ctx, "spadix::eigsh::project", parts, [&](int part) {
    double* sums = memory.as<double>() + part * height * stride;
    double* image = sums + 2 * cols * stride;
    std::fill(sums, image, 0);
    for (Offset k = part_start(chunks, parts, part); k < part_start(chunks, parts, part + 1); ++k) {
      const Offset first = k * chunk_rows;
      const Offset count = std::min(chunk_rows, x.rows - first);
      const Strided<const double> own{x.as<const double>() + first * x.row_stride, x.row_stride, 1};
      const Strided<const double> product{image, stride, 1};
      times_a(first, count, {image, stride, 1});
      add_upper_products(ctx, count, cols, own, product, {sums, stride, 1});
      if (m != nullptr) times_m(first, count, {image, stride, 1});
      add_upper_products(ctx, count, cols, own, m != nullptr ? product : own,
                         {sums + cols * stride, stride, 1});
    }
    std::fill_n(image, chunk_rows * stride, 0);
  });

  const SmallMatrix sums = downloaded(ctx, memory);
  Projection result{{cols, cols}, {cols, cols}};
  for (Offset top = 0; top < sums.rows; top += height) {
    for (Offset i = 0; i < cols; ++i) {
      for (Offset j = i; j < cols; ++j) {
        result.a(j, i) = result.a(i, j) += sums(top + i, j);
        result.m(j, i) = result.m(i, j) += sums(top + cols + i, j);
      }
    }
  }
  return result;
}

void recombine_by_chunks(const Context& ctx, const Array& x, const SmallMatrix& c, Offset first) {
  const Offset stride = padded(c.cols);
  const Offset chunks = ceil_div(x.rows, chunk_rows);
  const int parts = count_parts(ctx, x.size() * stride / 4);
  const SmallMatrix wide = c.beside({c.rows, stride - c.cols});
  const Array memory = tall_block(ctx, parts * chunk_rows, stride);
  for_parts(ctx, "spadix::eigsh::recombine", parts, [&](int part) {
    double* result = memory.as<double>() + part * chunk_rows * stride;
    for (Offset k = part_start(chunks, parts, part); k < part_start(chunks, parts, part + 1); ++k) {
      const Offset count = std::min(chunk_rows, x.rows - k * chunk_rows);
      double* own = x.as<double>() + k * chunk_rows * x.row_stride;
      narrow_gemm_here(ctx, {count,
                             x.cols,
                             stride,
                             1,
                             {own, x.row_stride, 1},
                             {wide.row(0), stride, 1},
                             0,
                             {result, stride, 1}});
      for (Offset i = 0; i < count; ++i)
        std::copy_n(result + i * stride, c.cols, own + i * x.row_stride + first);
    }
  });
}

}  // namespace spadix::detail
