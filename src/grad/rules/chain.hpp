// From a set of pointwise terms and sums to the program that computes them in one kernel.
#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/ops/pointwise/program.hpp>

namespace spadix::detail::term {

/// Whether `x` is a view with the elements of its input in their order: the same, or a vector
/// turned.
bool passes_on(const Term& x);

/// A kernel that runs a program.
struct Fused final : TupleOp {
  Fused(const pointwise::Program& its_program, Offset its_rows, Offset its_cols,
        std::uint32_t turns)
      : program(its_program), rows(its_rows), cols(its_cols), turned(turns) {}
  const char* name() const override { return "fused"; }
  void run(const Context& ctx, const Arrays& inputs, const Arrays& outs) const override;
  Term adjoint(const Term&, const Term&, std::size_t) const override;
  /// The names of the ops in it, for `explain`.
  std::string contents() const;

  pointwise::Program program;
  Offset rows;
  Offset cols;
  std::uint32_t turned;  // the inputs that it reads transposed, a bit each
};

/// That of a Fused node, and otherwise null.
const pointwise::Program* program_of(const Term& x);

/// A program under construction, over a domain of rows x columns. It throws Error past the limits
/// of a Program, which `has_room` foresees.
class Chain {
 public:
  Chain(Offset rows, Offset cols) : rows_(rows), cols_(cols) {}

  /// Whether any one more term can be added, and then that many outputs.
  bool has_room(int outputs) const;

  /// Adds a pointwise term or a sum, after those of its operands that belong to the chain. It has
  /// the domain's shape or one element for each row, or is a sum of such a term. Its other operands
  /// become constants or inputs.
  void add(const Term& x);
  /// Makes a term that was added the next output.
  void output(const Term& x);

  /// The Fused node, given the types of the outputs.
  std::shared_ptr<Node> kernel(std::vector<TensorType> outputs) &&;

  pointwise::Program program;
  /// Each broadcasts to the domain, unless it `is_turned`: then its transpose does.
  Terms inputs;
  bool is_turned(std::size_t input) const { return (turned_ >> input & 1U) != 0; }

 private:
  int value_of(const Term& operand, bool per_row);

  Offset rows_;
  Offset cols_;
  const Node* terms_[pointwise::Program::most_values];  // of each value; null for a constant
  int constants_ = 0;
  std::uint32_t turned_ = 0;
};

}  // namespace spadix::detail::term
