// A CPU's interpreter that holds one value, for a batch of elements, in eight vector registers.
#pragma once

#include <spadix/backends/cpu/block_loops.hpp>
#include <spadix/ops/pointwise/kernels.hpp>

namespace spadix::detail::pointwise {

inline constexpr int batch_vectors = 8;

/// The functions that work on the registers. Their formulas hold for whole vectors.
inline constexpr Opcode in_registers[] = {
    Opcode::add,    Opcode::subtract,       Opcode::multiply, Opcode::divide,
    Opcode::times,  Opcode::times_if_both,  Opcode::over,     Opcode::keep_if,
    Opcode::square, Opcode::square_adjoint, Opcode::relu,     Opcode::relu_adjoint};

/// The functions that share most of their work with their slopes.
inline constexpr Opcode with_slopes[] = {Opcode::softplus, Opcode::tanh, Opcode::sigmoid,
                                         Opcode::gelu};

constexpr Opcode adjoint_of(Opcode function) {
  return static_cast<Opcode>(static_cast<int>(function) + 1);
}

/// `start + (position & mask)`, in bytes. The position is the batch's or, for a number, its row's.
struct Address {
  char* start;
  Offset mask;
};

struct RegisterOp {
  /// The first actions are `per_function * k` plus these, for registers = f(registers, b), where
  /// f is in_registers[k].
  enum : int {
    loads_a = 1,
    stores = 2,
    swaps_operands = 4,
    b_is_number = 8,
    per_function = 16,
    // These keep the registers, which they may load first too.
    add_to_columns = per_function * static_cast<int>(std::size(in_registers)),  // out += registers
    add_to_total = add_to_columns + 2,  // the same, but all into out's first vector
    sum_row = add_to_total + 2,         // into vector b and, at the end of the row, number out
    fetch = sum_row + 2,                // asks for the batch that lies `b.mask` bytes after a
    // These lose them.
    call,            // out = function(a, b), by its block function
    call_with_slope  // plus k: out = f(a) and b = f'(a), where f is with_slopes[k]
  };

  int action;
  Opcode function;
  bool a_repeats;
  bool b_repeats;
  Address a;
  Address b;
  Address out;
};

struct RegisterJob {
  const RegisterOp* first;
  const RegisterOp* last;  // after at least one
  int count;               // of elements, in whole batches
  int cols;                // whole batches too, or no fewer than `count`
  const void* functions;   // RegisterLoop's
};

struct RegisterLoop {
  /// Takes each batch through all the ops.
  void (*run)(const RegisterJob&);
  int batch;              // elements
  const void* functions;  // the block functions
};

RegisterLoop register_loop(const Context& ctx, ScalarType type);

}  // namespace spadix::detail::pointwise
