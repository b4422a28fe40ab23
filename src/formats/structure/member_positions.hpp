// Positions in a batch, whose members lie one below the other in a tall matrix. Those that are made
// from a structure are kept with it.
#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// For a list of indices of the shape `indices`: each one's own position in `batch`, with the index
/// in place of that along `axis`, from 0 to 2. A batch of one member stands for all.
StructurePtr positions_in_batch(const Context& ctx, const Shape& batch, const Structure& list,
                                const Shape& indices, int axis);

/// The canonical structure with the positions that any member, of `rows` rows, has.
StructurePtr positions_of_any_member(const Context& ctx, const StructurePtr& tall, Offset rows);

/// The same entries in the same order, with each member transposed.
StructurePtr with_members_transposed(const Context& ctx, const StructurePtr& tall, Offset members);

/// A canonical structure, once for each member.
StructurePtr in_each_member(const Context& ctx, const StructurePtr& structure, Offset members);

}  // namespace spadix::detail
