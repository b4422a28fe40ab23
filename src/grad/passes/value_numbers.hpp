#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// All that a node's value depends on, but for its inputs: the op's class, its
/// attributes and the type of its result.
using Form = std::array<std::uint64_t, 9>;
Form form_of(const Node& x);

/// Numbers the nodes of a graph, one after another, so that those with one number are certain to
/// have one value. A number is the index of the first node that has it.
class ValueNumbers {
 public:
  /// The graph must outlive it.
  explicit ValueNumbers(const Ordered<Node>& graph);

  /// The next node equals those of its scope that have its form, and inputs of the same numbers.
  void add(int scope = 0);
  /// The next node has the number of its first input.
  void add_as_input() { numbers_.push_back(numbers_[graph_.input(numbers_.size(), 0)]); }
  /// The next node equals no other.
  void add_alone() { numbers_.push_back(numbers_.size()); }

  const std::vector<std::size_t>& all() const { return numbers_; }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    int scope = 0;
    std::size_t node = AddressIndex::none;
  };

  bool has_same_inputs(std::size_t a, std::size_t b) const;

  const Ordered<Node>& graph_;
  std::vector<std::size_t> numbers_;
  std::vector<Slot> slots_;
};

}  // namespace spadix::detail
