#pragma once

#include <spadix/ops/pointwise/tiled_program.hpp>

namespace spadix::detail::pointwise {

/// A program over one row, for a host's kernel to run on short blocks. Its only sums are totals.
class BlockProgram {
 public:
  /// Bit k of `numbers` says that input k is one number, and not one for each element.
  BlockProgram(const Context& ctx, const Program& program, ScalarType type, std::uint32_t numbers);

  /// `arrays` has the inputs and then the outputs, each contiguous. No output is an input, and a
  /// total is the one number of this block, which should have at most 4,096 elements. It runs
  /// on the calling thread and allocates nothing, and several threads may call it at once.
  void run(const void* const* arrays, Offset count) const;

 private:
  Context ctx_;
  TiledProgram tiled_;
};

}  // namespace spadix::detail::pointwise
