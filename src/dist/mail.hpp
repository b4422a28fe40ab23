// Sends items in host memory to the ranks that own them, while a matrix is set up.
#pragma once

#include <algorithm>
#include <numeric>
#include <spadix/dist/group.hpp>

namespace spadix::detail {

/// How many items this rank sends to each rank, and receives from each.
struct Route {
  /// Collective.
  Route(const Context& ctx, const std::vector<Offset>& counts);

  Offset incoming() const { return std::accumulate(received.begin(), received.end(), Offset{0}); }

  /// Collective. `items` are in the order of their receivers. Those that arrive go to
  /// take(first, items, count) a few at a time, so their number takes no memory here.
  void carry(const Context& ctx, const void* items, Offset item_bytes,
             const std::function<void(Offset, const void*, Offset)>& take) const;

  std::vector<Offset> sent;
  std::vector<Offset> received;
};

template <class Item>
class Mail {
 public:
  Mail() = default;

  /// list(post) calls post(key, item) for each item, and runs twice. Rank r owns the keys from
  /// starts[r] to before starts[r + 1].
  template <class List>
  Mail(const std::vector<Offset>& starts, const List& list) : counts_(starts.size() - 1) {
    const auto owner = [&](Offset key) {
      return std::upper_bound(starts.begin(), starts.end(), key) - starts.begin() - 1;
    };
    list([&](Offset key, const Item&) { ++counts_[owner(key)]; });
    std::vector<Offset> next(starts.size());
    std::partial_sum(counts_.begin(), counts_.end(), next.begin() + 1);
    items_.resize(next.back());
    list([&](Offset key, const Item& item) { items_[next[owner(key)]++] = item; });
  }

  const std::vector<Offset>& counts() const { return counts_; }

  /// Collective. Calls take(k, item), which may not throw, for each item that this rank owns. k
  /// numbers them by their senders, and then in the order in which they were posted.
  template <class Take>
  void deliver(const Context& ctx, const Route& route, const Take& take) const {
    route.carry(ctx, items_.data(), sizeof(Item),
                [&](Offset first, const void* some, Offset count) {
                  for (Offset k = 0; k < count; ++k)
                    take(first + k, static_cast<const Item*>(some)[k]);
                });
  }

 private:
  std::vector<Offset> counts_;
  std::vector<Item> items_;
};

}  // namespace spadix::detail
