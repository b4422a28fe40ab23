// How the solves of a call share a factorization or a preconditioner. A solve's first input is the
// matrix's values, and its last a `set_up` leaf, whose value is an empty slot. `passes/share` gives
// all solves with one matrix the same leaf. The first of them to run fills the slot, and it is
// freed after the last, like any other value.
#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/ops/implicit/root_options.hpp>
#include <spadix/ops/solvers/options.hpp>

namespace spadix::detail {

struct SetUpSlot {
  /// Of a type that the key decides.
  std::shared_ptr<void> set_up;
  /// Whether a pullback keeps it. The set-up must then copy the values that it goes on reading.
  bool outlives_call = false;
  /// The right-hand sides of all the solves that share it.
  Offset columns = 0;
};

/// All that a set-up depends on, but for the matrix's values and structure.
using SetUpKey = std::vector<std::uint64_t>;
SetUpKey key_of(const SolveOptions& options);

/// The slot that is the value of a `set_up` leaf.
SetUpSlot& slot_in(const Array& value);

namespace term {

struct SetUp final : ViewOp {
  SetUp() : ViewOp(Code::set_up) {}
  const char* name() const override { return "set_up"; }
  Array view(const Node& self, const Arrays& in) const override;
  Term adjoint(const Term&, const Term&, std::size_t) const override { return nullptr; }

  SetUpKey key;
  /// A call that runs this leaf resets them first.
  std::vector<std::shared_ptr<SolveReport>> reports;
  /// Of a Factorization's values when the solve was written, from 1; otherwise 0.
  std::uint64_t edition = 0;
  bool is_shared = false;  // whether the pass has been here
  SetUpSlot empty;
  std::optional<Array> kept;  // the slot of an earlier call

  /// Whether it is the leaf of a root, which shares it with its own derivatives alone.
  bool is_of_root = false;
  std::shared_ptr<RootReport> root_report;
  /// The leaves within a root's residual, at any depth.
  std::vector<std::shared_ptr<const SetUp>> inner;
};

/// Calls visit(leaf) for the op and for each that it speaks for.
template <class Visit>
void for_all_leaves(const SetUp& op, const Visit& visit) {
  visit(op);
  for (const auto& inner : op.inner) visit(*inner);
}

/// The leaf for one solve and its adjoints. The report may be null.
Term set_up(ScalarType scalar, SetUpKey key, const std::shared_ptr<SolveReport>& report,
            std::uint64_t edition = 0);
Term set_up(ScalarType scalar, const SetUp& op);
/// The leaf `like`, with the value that it had in an earlier call.
Term kept_set_up(const Term& like, const Array& value);

}  // namespace term
}  // namespace spadix::detail
