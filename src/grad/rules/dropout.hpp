#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail::term {

/// For a node of Code::dropout, which is the factors of a whole matrix: those at a support.
Term dropout_factors_at(const Node& factors, const Support& support);

/// Null unless `x` is the factors of a dropout, whose seed is also its attribute `seed_attribute`.
/// Only the owner of a graph that no one else reads may change it.
std::uint64_t* seed_of(const Term& x);
inline constexpr std::size_t seed_attribute = 1;
/// The same factors, with a seed that can be changed alone.
Term with_own_seed(const Term& factors);

}  // namespace spadix::detail::term
