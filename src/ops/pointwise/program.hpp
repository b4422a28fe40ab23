// A chain of element-by-element functions and sums that one kernel runs, a tile at a time.
#pragma once

#include <spadix/ops/pointwise/kernels.hpp>

namespace spadix::detail::pointwise {

/// A list of values over a domain of rows x columns, each computed from earlier ones. A value has
/// an element for each of the domain's or, if it is `per_row`, one for each row, which readers of
/// the first kind repeat. Each function rounds its result, as it would alone.
class Program {
 public:
  static constexpr int most_values = 96;
  static constexpr int most_arrays = 32;  // inputs and outputs together
  static constexpr int most_constants = 32;
  /// The most columns of a program that `needs_whole_rows`.
  static constexpr Offset widest_row = 4096;

  struct Instruction {
    Opcode code;
    bool per_row;
    std::uint8_t a;  // values or, for an input or a constant, its number
    std::uint8_t b;
  };

  // Each of these returns a new value, and throws Error past the limits above.

  /// The next of the input arrays.
  int input();
  int constant(double number);
  int apply(const Kernel& kernel, int a, int b, bool per_row = false);
  /// `kind` is row_sum, column_sum or total. Later values may read only a row sum. A total is that
  /// of a rows x 1 operand if `per_row`.
  int sum(Opcode kind, int a, bool per_row = false);

  /// Makes a function's result or a sum the next output. No value is output twice.
  void output(int value);

  /// Renumbers the values so that each is followed by its reader, if it has one only and that
  /// needs nothing later. A CPU then keeps it in registers.
  void bring_readers_forward();

  int size() const { return size_; }
  const Instruction& operator[](int value) const { return instructions_[value]; }
  int inputs() const { return inputs_; }
  int outputs() const { return outputs_; }
  int output_value(int k) const { return output_values_[k]; }
  double number(int k) const { return numbers_[k]; }
  /// Whether it goes on from a row sum, or computes anything else for each row.
  bool needs_whole_rows() const { return needs_whole_rows_; }

 private:
  int add(Opcode code, bool per_row, int a, int b);

  Instruction instructions_[most_values];
  std::uint8_t output_values_[most_arrays];
  double numbers_[most_constants];
  int size_ = 0;
  int inputs_ = 0;
  int outputs_ = 0;
  int constants_ = 0;
  bool needs_whole_rows_ = false;
};

/// The arrays of a run: first the inputs, which broadcast to the domain, and then the outputs. One
/// for each row may be rows x 1 or 1 x rows. An output of the domain's shape may be exactly an
/// input.
struct Operands {
  Offset rows;
  Offset cols;
  const Array* arrays[Program::most_arrays];
};

/// The order of a sum's terms follows from the program, the shapes and the strides, and not from
/// the threads. Nothing is written if the domain is empty.
void run(const Context& ctx, const char* label, const Program& program, const Operands& operands);

}  // namespace spadix::detail::pointwise
