// Ops on the small members of a batch, which one CPU kernel runs on a block of members at a time.
// The block stays in the cache, with the lanes across it, so only inputs and outputs touch memory.
#pragma once

#include <spadix/formats/structure/entries.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/products/determinants.hpp>

namespace spadix::detail {

/// A matrix of each member, as the slots that hold its elements, by rows. Views of it cost nothing.
struct SlotMatrix {
  Offset rows = 0;
  Offset cols = 0;
  std::vector<int> slots;

  int operator()(Offset i, Offset j) const { return slots[i * cols + j]; }
  /// The matrix whose element (i, j) is in slot(i, j).
  template <class Slot>
  static SlotMatrix of(Offset rows, Offset cols, const Slot& slot) {
    SlotMatrix x{rows, cols, {}};
    x.slots.reserve(rows * cols);
    for (Offset i = 0; i < rows; ++i) {
      for (Offset j = 0; j < cols; ++j) x.slots.push_back(slot(i, j));
    }
    return x;
  }
};

class MemberProgram {
 public:
  /// The most elements of a matrix. None is empty.
  static constexpr Offset most_elements = 256;

  /// Each of these three reads the next input array. For `input` it is one matrix, if `is_shared`,
  /// or else any array that can be regrouped into the members.
  SlotMatrix input(Offset rows, Offset cols, bool is_shared);
  /// The array is a table, and the members take its listed rows in turn.
  SlotMatrix looked_up(Offset rows, Offset cols, StructurePtr list);
  /// As `distribute`, with `rows` sources for each member.
  SlotMatrix distributed(Offset rows, EntryMapPtr map);

  /// A single element.
  SlotMatrix constant(double number);
  SlotMatrix apply(pointwise::Opcode code, const SlotMatrix& a, const SlotMatrix& b);
  /// The inner extent is at most `longest_chain`.
  SlotMatrix product(const SlotMatrix& a, const SlotMatrix& b);
  /// Up to `largest_closed_order`.
  SlotMatrix of_square(SquareFunction function, const SlotMatrix& a);
  /// The derivative of the cofactors of `a` along `g`, for order 3.
  SlotMatrix cofactors_along(const SlotMatrix& a, const SlotMatrix& g);

  /// Each of these two writes the next output array. That of `collect` is contiguous.
  void output(const SlotMatrix& a);
  void collect(const SlotMatrix& a, EntryMapPtr map);

  /// Ends the program, and lets the slots whose last reader has run serve again.
  void finish();

  /// No result depends on the threads. Throws for the first member that has no inverse.
  void run(const Context& ctx, const char* label, Offset members, const std::vector<Array>& inputs,
           const std::vector<Array>& outputs) const;

  enum class Kind {
    shared,
    constant,
    load,
    look_up,
    distribute,
    apply,
    product,
    square,
    store,
    collect
  };

  /// Its result is rows x cols consecutive slots from `out` on.
  struct Step {
    Kind kind;
    int rows;
    int cols;
    std::vector<int> a = {};
    std::vector<int> b = {};
    int out = 0;
    int array = 0;
    double number = 0;
    pointwise::Opcode code = {};
    SquareFunction function = {};
    StructurePtr list = nullptr;
    EntryMapPtr map = nullptr;

    /// Whether its result is the same for all blocks.
    bool is_fixed() const { return kind == Kind::shared || kind == Kind::constant; }
    bool is_output() const { return kind == Kind::store || kind == Kind::collect; }
    int results() const { return is_output() ? 0 : rows * cols; }
  };

 private:
  /// Adds a step, whose result gets new slots.
  Step& add(Kind kind, Offset rows, Offset cols);
  SlotMatrix last_result() const;

  std::vector<Step> steps_;
  int slots_ = 0;
  int inputs_ = 0;
  int outputs_ = 0;
};

}  // namespace spadix::detail
