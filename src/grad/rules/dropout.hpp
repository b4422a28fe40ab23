#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail::term {

/// For a node of Code::dropout, which is the factors of a whole matrix: those at a support.
Term dropout_factors_at(const Node& factors, const Support& support);

}  // namespace spadix::detail::term
