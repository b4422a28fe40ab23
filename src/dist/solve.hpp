#pragma once

#include <spadix/dist/halo.hpp>
#include <spadix/ops/solvers/preconditioning.hpp>
#include <variant>

namespace spadix::detail {

using SpreadMethod = std::variant<SolveOptions, SpreadSolver>;

/// Of all that the ranks must have alike.
std::uint64_t hash_of(const SpreadMethod& method);

/// Throws Error, on this rank alone, unless the method can be applied.
void check_spread_solve(const Context& ctx, const char* op, ScalarType type, const Halo& halo,
                        const SpreadMethod& method);

/// What the solves with one matrix share. Each rank's graph tells it which those are, and the
/// graphs may differ, so a set-up is used again only if all ranks hold the one of that number.
struct SpreadSetUp {
  Offset number = 0;
  /// For A and for A^T. They are one, but for hypre on an unsymmetric matrix.
  std::array<std::shared_ptr<const Preconditioning>, 2> preconditioners;
};

/// Collective. Throws SolveFailure on all ranks if one has failed. Otherwise the slot of the
/// `set_up` leaf then holds the same set-up on all of them, which may be a new and empty one.
SpreadSetUp& agreed_set_up(Group& group, const Array& leaf);
/// That one again.
SpreadSetUp& set_up_in(const Array& leaf);

/// Gives the set-up a preconditioner for A or A^T, and tells whether it had to make one.
/// Collective, and it throws as a solve does.
bool halo_precondition(const Context& ctx, const char* op, const Halo& halo,
                       const SolveOptions& options, const Array& values, bool transposed,
                       SpreadSetUp& set_up);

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
