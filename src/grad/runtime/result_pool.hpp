#pragma once

#include <algorithm>
#include <any>
#include <array>
#include <spadix/backends/runtime/buffer_pool.hpp>
#include <spadix/formats/dense.hpp>
#include <vector>

namespace spadix::detail {

/// Recycles the views that a function object returns. A view is handed out again only when this
/// pool holds the last reference to it, so a result that the caller keeps is never overwritten.
class ResultPool {
 public:
  template <class View, class... Extents>
  View take(Extents... extents) {
    const std::array<Offset, 2> shape{extents...};
    for (Slot& slot : slots_) {
      const View* view = std::any_cast<View>(&slot.view);
      if (view != nullptr && slot.shape == shape && view->use_count() == 1) {
        slot.last_used = round_;
        return *view;
      }
    }
    trim();
    View view = NewViews().take<View>(extents...);
    const auto is_free = [](const std::any& any) {
      return std::any_cast<View>(&any)->use_count() == 1;
    };
    slots_.push_back({view, shape, round_, is_free});
    return view;
  }

  void next_round() { ++round_; }

 private:
  /// Bounds the search for callers that keep every result.
  static constexpr std::size_t most_slots = 1024;

  struct Slot {
    std::any view;
    std::array<Offset, 2> shape;
    Offset last_used;
    bool (*is_free)(const std::any&);
  };

  void trim() {
    const auto is_idle = [&](const Slot& slot) {
      return round_ - slot.last_used >= BufferPool::idle_rounds && slot.is_free(slot.view);
    };
    slots_.erase(std::remove_if(slots_.begin(), slots_.end(), is_idle), slots_.end());
    if (slots_.size() >= most_slots) slots_.erase(slots_.begin(), slots_.begin() + most_slots / 2);
  }

  std::vector<Slot> slots_;
  Offset round_ = 0;
};

}  // namespace spadix::detail
