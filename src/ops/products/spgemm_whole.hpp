// On a CPU, where c has the whole pattern of a b. Every term then has its place in a dense row of
// c, so the product and both adjoints walk the same terms and search nothing.
#pragma once

#include <array>
#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// As `spgemm`. Returns false, with nothing done, if the matrices do not suit it.
bool try_whole_spgemm(const Context& ctx, const std::array<Operand, 3>& matrices,
                      std::size_t target);

}  // namespace spadix::detail
