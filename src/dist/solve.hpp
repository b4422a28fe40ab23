#pragma once

#include <spadix/dist/halo.hpp>

namespace spadix::detail {

/// x = A^-1 b, or A^-T b. Collective: all ranks take the same steps, and throw the same
/// SolveFailure.
void halo_solve(const Context& ctx, const char* op, const Halo& halo, const Array& values,
                bool transposed, const SolveOptions& options, const Array& b, const Array& x);

}  // namespace spadix::detail
