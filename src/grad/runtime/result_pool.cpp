#include <algorithm>
#include <spadix/grad/runtime/result_pool.hpp>

namespace spadix::detail {

bool ResultPool::is_idle(const Slot& slot, Offset rounds) const {
  return round_ - slot.last_used >= rounds && slot.is_free(slot.view);
}

const ResultPool::Slot* ResultPool::find(const std::type_info& type, Extent& shape,
                                         bool may_be_longer) {
  // Bounds the search for callers that keep every result.
  constexpr std::size_t most_slots = 1024;

  const bool varies = may_be_longer && round_ > 1 && shape[0] > 0;
  auto best = slots_.end();
  auto outgrown = slots_.end();
  for (auto slot = slots_.begin(); slot != slots_.end(); ++slot) {
    if (slot->shape[1] != shape[1] || slot->shape[2] != shape[2] || slot->view.type() != type ||
        !slot->is_free(slot->view))
      continue;
    const Offset room = slot->shape[0];
    if (room == shape[0]) {
      best = slot;
      break;
    }
    if (!varies || slot->bytes == 0) continue;
    // One that only just fits would be outgrown at some later step.
    const bool fits = room > shape[0] + shape[0] / 16;
    if (fits && (room <= 2 * shape[0] || slot->bytes <= BufferPool::small_bytes)) {
      if (best == slots_.end() || room < best->shape[0]) best = slot;
    } else if (!fits && 2 * room >= shape[0]) {
      outgrown = slot;
    }
  }
  if (best != slots_.end()) {
    best->last_used = round_;
    return &*best;
  }
  if (outgrown != slots_.end()) {
    slots_.erase(outgrown);
    shape[0] = BufferPool::with_room(shape[0]);
  }
  const auto goes = [&](const Slot& slot) { return is_idle(slot, BufferPool::idle_rounds); };
  slots_.erase(std::remove_if(slots_.begin(), slots_.end(), goes), slots_.end());
  if (slots_.size() >= most_slots) slots_.erase(slots_.begin(), slots_.begin() + most_slots / 2);
  return nullptr;
}

void ResultPool::next_round() {
  if (++round_ % BufferPool::idle_rounds != 0) return;
  const Offset rounds = patience_.rounds();
  const auto goes = [&](const Slot& slot) { return is_idle(slot, rounds); };
  Offset all = 0;
  Offset idle = 0;
  for (const Slot& slot : slots_) {
    all += slot.bytes;
    if (goes(slot)) idle += slot.bytes;
  }
  if (patience_.has_run_out(all, idle))
    slots_.erase(std::remove_if(slots_.begin(), slots_.end(), goes), slots_.end());
}

}  // namespace spadix::detail
