#include <spadix/backends/runtime/buffer_pool.hpp>
#include <spadix/error.hpp>
#include <spadix/formats/structure/validation.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>

namespace spadix::detail {

StructurePtr PatternMemo::fixed(const Key& key, const Build& build) {
  Entry& entry = entries_[key];
  if (entry.slots.empty()) entry.slots.push_back({nullptr, build()});
  entry.used = 1;
  return entry.slots.front().built;
}

StructurePtr PatternMemo::indexed(const Context& ctx, const char* op, const Key& key,
                                  const IndexView& indices, const Build& validate,
                                  const std::function<StructurePtr(const StructurePtr&)>& build) {
  if (!ctx.can_access(indices.access)) {
    fail(op, "the indices are in a memory space that the execution space cannot reach");
  }
  Entry& entry = entries_[key];
  if (entry.used == entry.slots.size()) entry.slots.emplace_back();
  Slot& slot = entry.slots[entry.used++];
  if (!slot.built || !still_holds(ctx, indices.integers, *slot.validated)) {
    const StructurePtr validated = validate();
    slot = {validated, build(validated)};
  }
  return slot.built;
}

void PatternMemo::next_round() {
  for (auto next = entries_.begin(); next != entries_.end();) {
    Entry& entry = next->second;
    entry.idle_rounds = entry.used > 0 ? 0 : entry.idle_rounds + 1;
    entry.used = 0;
    next = entry.idle_rounds >= BufferPool::idle_rounds ? entries_.erase(next) : std::next(next);
  }
}

}  // namespace spadix::detail
