#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// Sets each element, or each stored value, to 0 with probability `rate` and otherwise to
/// 1 / (1 - rate). Dropout and its adjoint both multiply by this. The choice follows from the seed
/// and the position alone, so it is the same in every format and on every instance. A
/// position in a batch includes its member.
void dropout_factors(const Context& ctx, double rate, std::uint64_t seed, const Operand& out);

}  // namespace spadix::detail
