// Element-by-element kernels: one for each line of function_list.hpp.
//
// In an adjoint a zero cotangent gives zero, even where the derivative is infinite or NaN. That is
// what lets a stored zero stand for an absent entry.
#pragma once

#include <spadix/formats/structure/array.hpp>

namespace spadix::detail::pointwise {

enum class Opcode : std::uint8_t {
#define SPADIX_POINTWISE(name, formula) name,
#include <spadix/ops/pointwise/function_list.hpp>
  // The rest are no functions. program.hpp explains the first five, and tiled_program.hpp the last.
  input,
  constant,
  row_sum,
  column_sum,
  total,
  spread,
  store
};

constexpr bool is_function(Opcode code) { return code < Opcode::input; }

/// f(a, b). A function of one operand ignores b.
struct Kernel {
  /// On arrays of one shape, as a program of one instruction. `out` may be exactly an input.
  void run(const Context& ctx, const Array& a, const Array& b, const Array& out) const;
  double on_host(double a, double b) const;

  const char* name;
  const char* label;
  Opcode code;
};

#define SPADIX_POINTWISE(name, formula) \
  inline constexpr Kernel name{#name, "spadix::" #name "::elements", Opcode::name};
#include <spadix/ops/pointwise/function_list.hpp>

}  // namespace spadix::detail::pointwise
