#include <spadix/backends/cpu/narrow_gemm.hpp>
#include <spadix/backends/cpu/simd.hpp>
#include <spadix/backends/primitives/chains.hpp>
#include <spadix/backends/primitives/host_loops.hpp>

namespace spadix::detail {
namespace {

/// One chain of the inner extent, for a panel of `vectors` vectors' columns. The panel of b is
/// copied, and then stays in the first-level cache while the rows of a pass by where they are.
template <class Width, class Scalar, int vectors>
struct GemmPanel {
  static constexpr int lanes = Width::template lanes<Scalar>;
  static constexpr int width = vectors * lanes;
  /// Twelve sums, or eight, leave registers for the operands and hide the latency.
  static constexpr int height = vectors == 2 ? 6 : 8;
  using V = Vector<Scalar, lanes>;

  [[gnu::always_inline]] static void pack(const DenseProduct<Scalar>& p, Scalar* panel) {
    if (p.cols == width && p.b.col_stride == 1) {
      for (Offset k = 0; k < p.inner; ++k)
        memcpy(panel + k * width, &p.b(k, 0), sizeof(V) * vectors);
      return;
    }
    if (p.cols < width) std::fill_n(panel, p.inner * width, 0);
    for (Offset j = 0; j < p.cols; ++j) {
      for (Offset k = 0; k < p.inner; ++k) panel[k * width + j] = p.b(k, j);
    }
  }

  [[gnu::always_inline]] static void tile(const DenseProduct<Scalar>& p, const Scalar* panel,
                                          Offset top) {
    const int rows = static_cast<int>(std::min<Offset>(height, p.rows - top));
    const Scalar* a[height];  // past the last row, that one again
    SPADIX_UNROLL
    for (int i = 0; i < height; ++i) a[i] = &p.a(top + std::min(i, rows - 1), 0);
    V sums[height][vectors] = {};
    const Offset step = p.a.col_stride;
    Offset at = 0;
    for (const Scalar *b = panel, *end = panel + p.inner * width; b < end; b += width, at += step) {
      V row[vectors];
      SPADIX_UNROLL
      for (int v = 0; v < vectors; ++v) {
        row[v] = load_vector<lanes>(b + Offset{v} * lanes);
        Width::pin(row[v]);
      }
      SPADIX_UNROLL
      for (int i = 0; i < height; ++i) {
        SPADIX_UNROLL
        for (int v = 0; v < vectors; ++v) sums[i][v] += a[i][at] * row[v];
      }
    }
    const bool is_whole = rows == height && p.cols == width && p.c.col_stride == 1;
    Scalar edge[height][width];
    SPADIX_UNROLL
    for (int i = 0; i < height; ++i) {
      Scalar* c = is_whole ? &p.c(top + i, 0) : edge[i];
      SPADIX_UNROLL
      for (int v = 0; v < vectors; ++v) {
        V x = p.alpha * sums[i][v];
        if (is_whole && p.beta != 0) x += p.beta * load_vector<lanes>(c + Offset{v} * lanes);
        store_vector<lanes>(c + Offset{v} * lanes, x);
      }
    }
    if (is_whole) return;
    for (int i = 0; i < rows; ++i) {
      SPADIX_ROLLED
      for (Offset j = 0; j < p.cols; ++j) blend(p.c(top + i, j), Scalar(1), edge[i][j], p.beta);
    }
  }

  static void run(const DenseProduct<Scalar>& shared) {
    Width::run([&shared] {
      const DenseProduct<Scalar> p = shared;
      alignas(cache_line) Scalar panel[longest_chain * width];
      pack(p, panel);
      for (Offset top = 0; top < p.rows; top += height) tile(p, panel, top);
    });
  }
};

/// On one thread.
template <class Width, class Scalar>
void gemm_block(const DenseProduct<Scalar>& p) {
  using Wide = GemmPanel<Width, Scalar, 2>;
  using Slim = GemmPanel<Width, Scalar, 1>;
  for (Offset k = 0; k < p.inner; k += longest_chain) {
    for (Offset j = 0; j < p.cols; j += Wide::width) {
      DenseProduct<Scalar> part = p;
      part.inner = std::min(longest_chain, p.inner - k);
      part.cols = std::min<Offset>(Wide::width, p.cols - j);
      part.a = p.a.from_column(k);
      part.b.data = &p.b(k, j);
      part.beta = k == 0 ? p.beta : 1;
      part.c = p.c.from_column(j);
      (part.cols > Slim::width ? Wide::run : Slim::run)(part);
    }
  }
}

}  // namespace

template <class Scalar>
void narrow_gemm(const Context& ctx, const DenseProduct<Scalar>& p, const ProductBatch& batch) {
  const char* label = "spadix::gemm::narrow";
  constexpr Offset tile_rows = 24;    // a multiple of both heights
  constexpr Offset block_rows = 384;  // whose chain of a stays in the second-level cache
  const Offset all_rows = batch.members * p.rows;
  const Offset work = std::min(all_rows * p.inner, Offset{1} << 40) * ceil_div(p.cols, 8);
  const Offset threads =  // of a member
      ceil_div(std::min(count_parts(ctx, work), ctx.threads()), batch.members);

  // The inner extent is cut into groups where a float sum would grow too long, or where the rows
  // are too few for the threads. Each group has a result of its own.
  const Offset chains = ceil_div(p.inner, longest_chain);
  Offset groups = drifts<Scalar> ? ceil_div(chains, chains_in_float) : 1;
  const bool by_groups = p.rows < threads * block_rows / 2 && chains >= threads;
  if (by_groups) groups = std::min(chains, ceil_div(groups, threads) * threads);
  const Offset tiles = ceil_div(p.rows, tile_rows);
  Offset blocks = ceil_div(p.rows, block_rows);
  if (!by_groups) blocks = std::min(tiles, ceil_div(blocks, threads) * threads);

  const Offset size = all_rows * p.cols;
  const Buffer<char> memory =
      groups > 1 ? ctx.scratch(label, groups * size * Offset{sizeof(Scalar)}) : nullptr;
  auto* partial = reinterpret_cast<Scalar*>(memory.get());
  const Offset tasks = batch.members * groups * blocks;
  for_ranges(ctx, label, tasks, ceil_div(work, tasks), [&](Offset begin, Offset end) {
    for (Offset task = begin; task < end; ++task) {
      const Offset member = task / (groups * blocks);
      const Offset group = task / blocks % groups;
      const Offset first = part_start(chains, groups, group) * longest_chain;
      const Offset top = part_start(tiles, blocks, task % blocks) * tile_rows;
      DenseProduct<Scalar> own = p;
      own.rows = std::min(p.rows, part_start(tiles, blocks, task % blocks + 1) * tile_rows) - top;
      own.inner = std::min(p.inner, part_start(chains, groups, group + 1) * longest_chain) - first;
      own.a.data = &p.a(top, first) + member * batch.a_stride;
      own.b.data = &p.b(first, 0) + member * batch.b_stride;
      own.c.data = &p.c(top, 0) + member * batch.c_stride;
      if (groups > 1) {
        own.beta = 0;
        own.c = {partial + group * size + (member * p.rows + top) * p.cols, p.cols, 1};
      }
      with_width(ctx, [&](auto width) { gemm_block<decltype(width)>(own); });
    }
  });
  if (groups == 1) return;
  const StridedBatch<Scalar> c{p.c, batch.c_stride};
  for_ranges(ctx, label, all_rows, groups * p.cols, [&](Offset begin, Offset end) {
    constexpr Offset at_once = 64;
    for (Offset i = begin; i < end; ++i) {
      for (Offset left = 0; left < p.cols; left += at_once) {
        const Offset count = std::min(at_once, p.cols - left);
        double sums[at_once] = {};
        for (Offset group = 0; group < groups; ++group) {
          const Scalar* row = partial + group * size + i * p.cols + left;
          for (Offset j = 0; j < count; ++j) sums[j] += row[j];
        }
        for (Offset j = 0; j < count; ++j)
          blend(c(i / p.rows, i % p.rows, left + j), Scalar(1), static_cast<Scalar>(sums[j]),
                p.beta);
      }
    }
  });
}

void narrow_gemm_here(const Context& ctx, const DenseProduct<double>& product) {
  with_width(ctx, [&](auto width) { gemm_block<decltype(width)>(product); });
}

template void narrow_gemm(const Context&, const DenseProduct<float>&, const ProductBatch&);
template void narrow_gemm(const Context&, const DenseProduct<double>&, const ProductBatch&);

}  // namespace spadix::detail
