#pragma once

#include <functional>
#include <map>
#include <spadix/formats/structure/index_view.hpp>
#include <string_view>

namespace spadix::detail {

/// The structures that a function object's indexing ops built on its last calls. While their
/// indices stay the same, a loop does no pattern work and allocates nothing.
class PatternMemo {
 public:
  /// What is built, and every number that it depends on.
  using Key = std::pair<std::string_view, std::array<Offset, 5>>;
  using Build = std::function<StructurePtr()>;

  /// For a structure that follows from the key alone.
  StructurePtr fixed(const Key& key, const Build& build);

  /// For one that follows from indices too, which `validate` turns into a list or bags. The n-th
  /// request with a key is compared with the n-th of the call before. Fences.
  StructurePtr indexed(const Context& ctx, const char* op, const Key& key, const IndexView& indices,
                       const Build& validate,
                       const std::function<StructurePtr(const StructurePtr&)>& build);

  /// Marks the start of a call, and forgets what has long been idle.
  void next_round();

 private:
  struct Slot {
    StructurePtr validated;
    StructurePtr built;
  };
  struct Entry {
    std::vector<Slot> slots;
    std::size_t used = 0;  // in this round
    Offset idle_rounds = 0;
  };

  std::map<Key, Entry> entries_;
};

}  // namespace spadix::detail
