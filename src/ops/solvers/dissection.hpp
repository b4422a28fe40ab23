#pragma once

#include <spadix/ops/solvers/mumps.hpp>

namespace spadix::detail {

/// Each unknown's turn in a nested dissection by METIS, counted from 1. Empty if this build has no
/// METIS, or the pattern is too large for it.
std::vector<Index> nested_dissection(const MumpsPattern& pattern);

}  // namespace spadix::detail
