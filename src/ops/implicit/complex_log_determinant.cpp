#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/ops/implicit/log_determinant.hpp>

namespace spadix::detail {
namespace {

struct RealFormKey {
  Positions at;
  Offset count;

  KOKKOS_FUNCTION Offset operator()(Offset k) const {
    const Offset corner = k / count;
    return 2 * at.key(k % count) + (corner / 2 << 32 | corner % 2);
  }
};

}  // namespace

StructurePtr real_form_positions(const Context& ctx, const StructurePtr& structure) {
  return *structure->cached(ctx, [&] {
    return from_keys(ctx, 2 * structure->rows, 2 * structure->cols, 4 * structure->nnz,
                     RealFormKey{positions_of(ctx, structure), structure->nnz});
  });
}

}  // namespace spadix::detail
