// For sparse a, b and c on canonical supports, the sum of a_ik b_kj c_ij is linear in each. Its
// derivative for c is the product a b at the entries of c, and those for a and b are the adjoints.
#pragma once

#include <array>
#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// Sets the values of matrices[target], of a, b and c, to that derivative. They are contiguous.
/// It takes batches, as the kernels of batched.hpp do.
void spgemm(const Context& ctx, const std::array<Operand, 3>& matrices, std::size_t target);

}  // namespace spadix::detail
