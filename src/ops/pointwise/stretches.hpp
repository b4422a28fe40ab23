// Translates a tiled program's steps for a CPU's register loop.
#pragma once

#include <spadix/ops/pointwise/register_loop.hpp>
#include <spadix/ops/pointwise/tiled_program.hpp>

namespace spadix::detail::pointwise {

/// Consecutive steps on whole tiles. Its ops stand for them on a tile's whole batches: elements get
/// the same bits, and sums the same terms.
struct Stretch {
  int first_step;
  int last_step;
  const RegisterOp* first_op;
  const RegisterOp* last_op;
};

/// One thread's stretches, and the memory for the values that never leave one.
class Stretches {
 public:
  Stretches(const Context& ctx, const TiledProgram& program, void* slots);
  Stretches(const Stretches&) = delete;
  Stretches& operator=(const Stretches&) = delete;

  const Stretch* begin() const { return stretches_; }
  const Stretch* end() const { return stretches_ + count_; }

  /// `starts` has where the tile starts in each array.
  template <class T>
  void move_to(T* const* starts) {
    for (int k = 0; k < use_count_; ++k)
      uses_[k].address->start = reinterpret_cast<char*>(starts[uses_[k].array]);
  }

  /// Does a tile's whole batches, and returns how many elements those are.
  int run(const Stretch& stretch, const Tile& tile) const {
    const int whole = (tile.rows * tile.cols) & -loop_.batch;
    loop_.run({stretch.first_op, stretch.last_op, whole, tile.cols, loop_.functions});
    return whole;
  }

 private:
  class Writer;
  struct ArrayUse {
    Address* address;
    int array;
  };

  alignas(cache_line) char cells_[8 << 10];  // each holds one batch
  RegisterLoop loop_;
  RegisterOp ops_[Program::most_values + Program::most_arrays];
  Stretch stretches_[Program::most_values];
  ArrayUse uses_[3 * Program::most_values + Program::most_arrays];
  int count_ = 0;
  int use_count_ = 0;
};

}  // namespace spadix::detail::pointwise
