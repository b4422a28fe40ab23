#pragma once

#include <cstdint>
#include <vector>

namespace spadix::detail {

/// Numbers addresses in the order in which they are added. Every walk over a graph needs that for
/// each node, where the allocations of a std::unordered_map would cost more than the walk.
class AddressIndex {
 public:
  static constexpr std::size_t none = ~std::size_t{0};

  std::size_t find(const void* address) const { return slots_[slot_of(address)].number; }

  /// The address must be new.
  std::size_t add(const void* address) {
    if (2 * size_ >= slots_.size()) grow();
    slots_[slot_of(address)] = {address, size_};
    return size_++;
  }

 private:
  struct Slot {
    const void* address = nullptr;
    std::size_t number = none;
  };

  std::size_t slot_of(const void* address) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t k = (reinterpret_cast<std::uintptr_t>(address) * 0x9E3779B97F4A7C15U >> 32) & mask;
    while (slots_[k].address != address && slots_[k].address != nullptr) k = (k + 1) & mask;
    return k;
  }

  void grow() {
    std::vector<Slot> old(slots_.size() * (slots_.size() < 4096 ? 4 : 2));
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.address != nullptr) slots_[slot_of(slot.address)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(64);
  std::size_t size_ = 0;
};

}  // namespace spadix::detail
