#pragma once

#include <spadix/dist/halo.hpp>
#include <variant>

namespace spadix::detail {

using SpreadMethod = std::variant<SolveOptions, SpreadSolver>;

/// Of all that the ranks must have alike.
std::uint64_t hash_of(const SpreadMethod& method);

/// Throws Error, on this rank alone, unless the method can be applied.
void check_spread_solve(const Context& ctx, const char* op, ScalarType type, const Halo& halo,
                        const SpreadMethod& method);

struct SpreadProblem {
  Array values;
  bool transposed;
  Array b;
  std::optional<Array> guess;
  Array set_up;  // the value of a `set_up` leaf
};

/// x = A^-1 b, or A^-T b. Collective: all ranks take the same steps, and all or none throw
/// SolveFailure.
void halo_solve(const Context& ctx, const char* op, const Halo& halo, const SpreadMethod& method,
                const SpreadProblem& problem, const Array& x);

}  // namespace spadix::detail
