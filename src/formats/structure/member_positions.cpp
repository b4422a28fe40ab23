#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/member_positions.hpp>

namespace spadix::detail {
namespace {

StructurePtr build_of_any_member(const Context& ctx, const StructurePtr& tall, Offset rows) {
  const Positions at = positions_of(ctx, tall);
  const auto key = KOKKOS_LAMBDA(Offset p) { return at.row(p) % rows << 32 | at.column(p); };
  return coalesced(ctx, from_keys(ctx, rows, tall->cols, tall->nnz, key)).structure;
}

StructurePtr build_members_transposed(const Context& ctx, const StructurePtr& tall,
                                      Offset members) {
  const Positions at = positions_of(ctx, tall);
  const Offset rows = tall->rows / members;
  const Offset cols = tall->cols;
  const auto key = KOKKOS_LAMBDA(Offset p) {
    return (at.row(p) / rows * cols + at.column(p)) << 32 | at.row(p) % rows;
  };
  return from_keys(ctx, members * cols, rows, tall->nnz, key);
}

StructurePtr build_in_each_member(const Context& ctx, const StructurePtr& own, Offset members) {
  const Positions at = positions_of(ctx, own);
  const Offset rows = own->rows;
  const Offset nnz = own->nnz;
  const auto key = KOKKOS_LAMBDA(Offset p) { return at.key(p % nnz) + (p / nnz * rows << 32); };
  return from_keys(ctx, members * rows, own->cols, members * nnz, key, Structure::Order::canonical);
}

}  // namespace

StructurePtr positions_in_batch(const Context& ctx, const Shape& batch, const Structure& list,
                                const Shape& indices, int axis) {
  const Index* listed = list.row_indices.get();
  const Offset height = indices.rows;
  const Offset width = indices.cols;
  const Offset step = batch.members > 1 ? batch.rows : 0;
  const auto key = KOKKOS_LAMBDA(Offset k) {
    const Offset b = axis == 0 ? listed[k] : k / width / height;
    const Offset i = axis == 1 ? listed[k] : k / width % height;
    const Offset j = axis == 2 ? listed[k] : k % width;
    return (b * step + i) << 32 | j;
  };
  return from_keys(ctx, batch.members * batch.rows, batch.cols, list.nnz, key);
}

StructurePtr positions_of_any_member(const Context& ctx, const StructurePtr& tall, Offset rows) {
  return *tall->cached(ctx, [&] { return build_of_any_member(ctx, tall, rows); }, nullptr, {rows});
}

StructurePtr with_members_transposed(const Context& ctx, const StructurePtr& tall, Offset members) {
  return *tall->cached(ctx, [&] { return build_members_transposed(ctx, tall, members); }, nullptr,
                       {members});
}

StructurePtr in_each_member(const Context& ctx, const StructurePtr& structure, Offset members) {
  return *structure->cached(ctx, [&] { return build_in_each_member(ctx, structure, members); },
                            nullptr, {members});
}

}  // namespace spadix::detail
