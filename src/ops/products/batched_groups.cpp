#include <spadix/backends/cpu/member_blocks.hpp>
#include <spadix/backends/cpu/member_tiles.hpp>
#include <spadix/backends/cpu/row_schedule.hpp>
#include <spadix/ops/products/batched_groups.hpp>
#include <spadix/ops/products/members.hpp>
#include <spadix/ops/products/spmm_kernel.hpp>

namespace spadix::detail {
namespace {

/// The kernels of `count` members, which have the same columns and strides. The rest repeat the
/// last.
template <class T>
struct GroupSpmm {
  using Scalar = T;

  Spmm<Scalar, false> of[tiled_members];
  Offset count;

  template <class Tile>
  [[gnu::always_inline]] void add_entry(const MembersTile<Tile>& tile,
                                        typename MembersTile<Tile>::Sum& sum, Offset p) const {
    const Offset start = of[0].columns[p] * of[0].x.row_stride;
    SPADIX_UNROLL
    for (int m = 0; m < tiled_members; ++m)
      tile.add_scaled(sum.of[m], of[m].values[p], typename Tile::Row{of[m].x.data + start, 1});
  }
  template <class Tile, class Sum>
  [[gnu::always_inline]] void finish_row(const Tile& tile, const Sum& sum, Offset row) const {
    SPADIX_UNROLL
    for (int m = 0; m < tiled_members; ++m) {
      if (m < count)
        tile.blend({of[m].y.data + row * of[0].y.row_stride, 1}, of[0].alpha, sum.of[m],
                   of[0].beta);
    }
  }
  template <class Tile>
  [[gnu::always_inline]] void look_ahead(const Tile& tile, Offset p) const {
    of[0].look_ahead(tile, p);
  }
};

}  // namespace

bool try_member_groups(const Context& ctx, const char* label, const RowPlan& plan, double alpha,
                       const Array& values, const Array& x, double beta, const Array& y) {
  // Rows that are read all over x should not push those of other members out of the cache.
  const bool stays_near = is_shared(x) || !plan.is_scattered ||
                          tiled_members * x.member(0).bytes() <= 4 * core_cache_bytes;
  if (plan.order || !stays_near || y.members + 1 < tiled_members || !y.has_unit_col_stride() ||
      !fits_member_tile(ctx, y.type, y.cols)) {
    return false;
  }
  const MemberBlocks blocks(ctx, plan, ceil_div(y.members, tiled_members), tiled_members * y.cols);
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    blocks.run(label, access_of_members(plan, x, beta, y), [&](const MemberBlock& block) {
      const Offset first = block.member * tiled_members;
      GroupSpmm<Scalar> kernel{{}, std::min<Offset>(tiled_members, y.members - first)};
      for (Offset m = 0; m < tiled_members; ++m) {
        const Offset b = first + std::min(m, kernel.count - 1);
        kernel.of[m] =
            make_spmm<Scalar, false>(plan, alpha, values.member(b), x.member(b), beta, y.member(b));
      }
      with_member_tile<Scalar>(ctx, y.cols, [&](auto tile) {
        run_block(kernel, block, MembersTile<decltype(tile)>{tile}, nullptr);
      });
    });
  });
  return true;
}

}  // namespace spadix::detail
