#include <algorithm>
#include <spadix/formats/structure/blocks.hpp>
#include <spadix/formats/structure/entry_loops.hpp>

namespace spadix::detail {
namespace {

/// As Positions::key encodes it.
Offset corner_of(const PlacedSupport& x) { return x.top << 32 | x.left; }

StructurePtr build_joined(const Context& ctx, const PlacedSupport& a, const PlacedSupport& b) {
  const Positions first = positions_of(ctx, a.support.structure);
  const Positions second = positions_of(ctx, b.support.structure);
  const bool flips_first = a.support.transposed;
  const bool flips_second = b.support.transposed;
  const Offset first_corner = corner_of(a);
  const Offset second_corner = corner_of(b);
  const Offset split = a.support.nnz();
  const auto key = KOKKOS_LAMBDA(Offset p) {
    return p < split ? first.key(p, flips_first) + first_corner
                     : second.key(p - split, flips_second) + second_corner;
  };
  return from_keys(ctx, std::max(a.top + a.support.rows(), b.top + b.support.rows()),
                   std::max(a.left + a.support.cols(), b.left + b.support.cols()),
                   split + b.support.nnz(), key);
}

}  // namespace

PlacedSupport joined(const Context& ctx, const PlacedSupport& a, const PlacedSupport& b) {
  const Offset top = std::min(a.top, b.top);
  const Offset left = std::min(a.left, b.left);
  const PlacedSupport first{a.support, a.top - top, a.left - left};
  const PlacedSupport second{b.support, b.top - top, b.left - left};
  const Offset flips = (a.support.transposed ? 1 : 0) + (b.support.transposed ? 2 : 0);
  const Support both{*a.support.structure->cached(
      ctx, [&] { return build_joined(ctx, first, second); }, b.support.structure,
      {flips, corner_of(first), corner_of(second)})};
  return {both, top, left};
}

}  // namespace spadix::detail
