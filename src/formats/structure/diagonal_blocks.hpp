// Any number of matrices along a diagonal. Each function uploads a table of them, and so fences,
// and then runs one or two kernels in all.
#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// Throws if the block diagonal would be too large for a sparse matrix.
Shape diagonal_shape(const std::vector<Shape>& blocks);

/// The entries of one block after another, each in its stored order.
StructurePtr diagonal_blocks(const Context& ctx, const std::vector<Support>& blocks);

/// Copies real rows of values end to end. They may be batches, where one member serves for all.
void join_values(const Context& ctx, const std::vector<Array>& parts, const Array& whole);
/// Its adjoint, for parts with the members of the whole.
void split_values(const Context& ctx, const Array& whole, const std::vector<Array>& parts);

/// The two halves of the eager block_diagonal, which checks its blocks in the first.
StructurePtr diagonal_of_operands(const Context& ctx, const std::vector<Operand>& blocks);
void join_operands(const Context& ctx, const std::vector<Operand>& blocks, const Operand& whole);

}  // namespace spadix::detail
