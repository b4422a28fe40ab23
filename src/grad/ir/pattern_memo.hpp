#pragma once

#include <functional>
#include <map>
#include <spadix/formats/structure/index_view.hpp>
#include <string_view>

namespace spadix::detail {

/// The structures that a function object's indexing ops built on its last calls. While their
/// indices stay the same, a loop does no pattern work and allocates nothing.
///
/// To learn whether they did, the host has to wait for a device. So a call may instead assume it,
/// queue the comparisons, and read their verdict along with its loss. If that is a change, nothing
/// of the call has been seen yet, and it starts again.
class PatternMemo {
 public:
  /// Thrown by `confirm`.
  struct Changed {};

  /// What is built, and every number that it depends on.
  using Key = std::pair<std::string_view, std::array<Offset, 5>>;
  using Build = std::function<StructurePtr()>;
  using Derive = std::function<StructurePtr(const StructurePtr&)>;

  /// For a structure that follows from the key alone.
  StructurePtr fixed(const Key& key, const Build& build);

  /// For one that follows from indices too, which `validate` turns into a list or bags, given the
  /// last such or null. The n-th view with a key is compared with the n-th of the call before, so
  /// the steps of a loop over one view share a structure. Unless that is assumed, it fences.
  StructurePtr indexed(const Context& ctx, const char* op, const Key& key, const IndexView& indices,
                       const Derive& validate, const Derive& build);

  /// All that a relation follows from, and the owners of what that names by address.
  struct Description {
    std::vector<std::uint64_t> words;
    std::vector<std::weak_ptr<const void>> named;
  };
  /// For a relation, which is kept while they live. Equal ones are one structure.
  StructurePtr described(const Context& ctx, Description description, const Build& build);

  /// Lets the requests up to the next `confirm` assume indices that have not changed of late.
  void assume_unchanged() { is_assuming_ = true; }
  /// Reads the given numbers, and the verdict on what was assumed, in one wait or none. Throws
  /// Changed if that was wrong.
  std::vector<double> confirm(const Context& ctx, const std::vector<Array>& numbers = {});
  /// `confirm`, for a call that has failed.
  bool was_mistaken(const Context& ctx);

  /// Marks the start of a call, and forgets what has long been idle.
  void next_round();

 private:
  struct Slot {
    StructurePtr validated;
    StructurePtr built;
    Offset doubts = 0;   // the calls without a change that it takes to be assumed again
    Integers view = {};  // where the indices lay: only a hint, since they are still compared
  };
  struct Entry {
    std::vector<Slot> slots;
    std::size_t used = 0;  // in this round
    Offset idle_rounds = 0;
  };

  struct Described {
    bool is_stale() const;

    std::vector<std::weak_ptr<const void>> named;
    StructurePtr relation;
    Offset idle_rounds = 0;
  };

  std::map<Key, Entry> entries_;
  std::map<std::vector<std::uint64_t>, Described> described_;
  bool is_assuming_ = false;
  bool has_assumed_ = false;
  Array flags_;  // of a change: in any indices that were assumed, and in those compared last
};

}  // namespace spadix::detail
