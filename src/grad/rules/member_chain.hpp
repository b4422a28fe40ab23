// From a set of terms on small members to the MemberProgram that computes them in one kernel.
//
// A term there is cut into equal parts, in the order of its elements: a batch into its members, or
// a single matrix into runs of rows, or a single row into pieces. So a vector of determinants, and
// what is computed from it, belongs to the batch that it came from.
#pragma once

#include <map>
#include <spadix/grad/ir/node.hpp>
#include <spadix/ops/products/member_program.hpp>

namespace spadix::detail::term {

/// Whether `x` has the elements of its one input, in their order.
bool keeps_order(const Term& x);
/// Whether it only moves or repeats them, which costs a program nothing.
bool only_moves(const Term& x);
/// Whether `x` is a batch of what was looked up, which a program reads from the table.
bool is_looked_up_batch(const Term& x);
/// The map, if `x` is a `collect` that a program for so many members can do. Otherwise null.
EntryMapPtr collect_in(const Term& x, Offset members);
/// Whether a program for so many members can compute `x`.
bool suits_members(const Term& x, Offset members);

/// A kernel that runs such a program.
struct FusedMembers final : TupleOp {
  FusedMembers(MemberProgram its_program, Offset its_members, std::string names)
      : program(std::move(its_program)), members(its_members), contents(std::move(names)) {}
  const char* name() const override { return "members"; }
  bool takes_batch() const override { return true; }
  void run(const Context& ctx, const Arrays& inputs, const Arrays& outs) const override;
  Term adjoint(const Term&, const Term&, std::size_t) const override;

  MemberProgram program;
  Offset members;
  std::string contents;  // the names of the ops in it, for `explain`
};

/// A program under construction.
class MemberChain {
 public:
  explicit MemberChain(Offset members) : members_(members) {}

  /// Adds a term that suits, after those of its operands that belong to the chain. The others
  /// become constants or inputs. A `collect` is always an output.
  void add(const Term& x, bool is_output);

  /// The FusedMembers node, whose outputs are in the order in which they were added.
  std::shared_ptr<Node> kernel() &&;

  Terms inputs;

 private:
  SlotMatrix computed(const Term& x);
  SlotMatrix operand(const Node& reader, const Term& x);
  SlotMatrix looked_up(const Term& x);
  SlotMatrix summed(const Term& x);
  SlotMatrix pieced(const Term& x);
  SlotMatrix filled(double number, Offset rows, Offset cols);
  void note(const Term& x);

  Offset members_;
  MemberProgram program_;
  std::map<const Node*, SlotMatrix> own_;  // what is cut into the members
  std::map<const Node*, SlotMatrix> shared_;
  std::map<std::uint64_t, SlotMatrix> numbers_;
  std::vector<TensorType> outputs_;
  std::string contents_;
};

}  // namespace spadix::detail::term
