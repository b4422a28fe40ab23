#pragma once

#include <any>
#include <array>
#include <spadix/backends/runtime/buffer_pool.hpp>
#include <spadix/formats/dense.hpp>
#include <vector>

namespace spadix::detail {

/// Recycles the views that a function object returns. A view is handed out again only when this
/// pool holds the last reference to it, so a result that the caller keeps is never overwritten.
///
/// Where the count of rows or entries changes from call to call, a result is the start of a view
/// with room to spare.
class ResultPool {
 public:
  template <class View, class... Extents>
  View take(Extents... extents) {
    Extent shape{extents...};
    constexpr bool has_starts =
        rank_of<View> == 1 ||
        (rank_of<View> == 2 && std::is_same_v<typename View::array_layout, Kokkos::LayoutRight>);
    const Offset wanted = shape[0];
    const Slot* slot = find(typeid(View), shape, has_starts);
    if (slot == nullptr) {
      View view;
      if constexpr (rank_of<View> == 3) {
        view = NewViews().take<View>(shape[0], shape[1], shape[2]);
      } else if constexpr (rank_of<View> == 2) {
        view = NewViews().take<View>(shape[0], shape[1]);
      } else if constexpr (rank_of<View> == 1) {
        view = NewViews().take<View>(shape[0]);
      } else {
        view = NewViews().take<View>();
      }
      const auto is_free = [](const std::any& any) {
        return std::any_cast<View>(&any)->use_count() == 1;
      };
      const auto bytes = static_cast<Offset>(view.size() * sizeof(*view.data()));
      slot = &slots_.emplace_back(Slot{view, shape, bytes, round_, is_free});
    }
    const View& view = *std::any_cast<View>(&slot->view);
    if constexpr (has_starts) {
      const std::pair<Offset, Offset> start(0, wanted);
      if constexpr (rank_of<View> == 1) {
        if (slot->shape[0] > wanted) return Kokkos::subview(view, start);
      } else {
        if (slot->shape[0] > wanted) return Kokkos::subview(view, start, Kokkos::ALL);
      }
    }
    return view;
  }

  void next_round();

 private:
  using Extent = std::array<Offset, 3>;

  struct Slot {
    std::any view;
    Extent shape;
    Offset bytes;
    Offset last_used;
    bool (*is_free)(const std::any&);
  };

  /// A free view for `shape` or, if there is none, null, with `shape` set to what to allocate.
  const Slot* find(const std::type_info& type, Extent& shape, bool may_be_longer);
  bool is_idle(const Slot& slot, Offset rounds) const;

  std::vector<Slot> slots_;
  Offset round_ = 0;
  Patience patience_;
};

}  // namespace spadix::detail
