// What the plans of matrices and of assemblies are built with, on the host.
#pragma once

#include <spadix/dist/halo.hpp>
#include <spadix/dist/mail.hpp>
#include <spadix/error.hpp>

namespace spadix::detail {

using Offsets = std::vector<Offset>;

template <class T>
Offset count_of(const std::vector<T>& items) {
  return static_cast<Offset>(items.size());
}

template <class T>
Buffer<T> uploaded(const Context& ctx, const std::vector<T>& items) {
  auto buffer = ctx.allocate<T>("spadix::dist::plan", count_of(items));
  ctx.upload(buffer.get(), items.data(), count_of(items) * Offset{sizeof(T)});
  return buffer;
}

List list_of(const Context& ctx, const Offsets& items);

/// A user's vector of integers, which is called `name` in an error.
Offsets downloaded(const Context& ctx, const char* op, const char* name, const Integers& integers);

/// Collective. Where each rank's share starts, and then the total.
Offsets starts_of(const Group& group, Offset own);

template <class T>
void sort_without_repeats(std::vector<T>& items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

template <class T>
Offset place_in(const std::vector<T>& sorted, const T& item) {
  return std::lower_bound(sorted.begin(), sorted.end(), item) - sorted.begin();
}

Links::Side side_of(const Offsets& counts);

/// Collective. Tells the owner of each key(ghost) that this rank has that ghost; the keys ascend.
/// Returns the others' ghosts that this rank owns, from which the caller sets `links.shared`.
template <class Item, class Key>
std::vector<Item> connect(const Context& ctx, const char* op, Links& links, const Offsets& starts,
                          std::vector<Item> ghosts, const Key& key) {
  Mail<Item> mail;
  coordinated(ctx, [&] {
    mail = Mail<Item>(starts, [&](const auto& post) {
      for (const Item& item : ghosts) post(key(item), item);
    });
    ghosts = std::vector<Item>();
  });
  const Route route(ctx, mail.counts());
  std::vector<Item> shared;
  coordinated(ctx, [&] {
    if (route.incoming() > max_extent) {
      fail(op, "the other ranks use ", route.incoming(),
           " of this one's columns or entries, but the limit is ", max_extent);
    }
    links.owned = side_of(route.received);
    links.ghost = side_of(route.sent);
    shared.resize(route.incoming());
  });
  mail.deliver(ctx, route, [&](Offset k, const Item& item) { shared[k] = item; });
  Group& group = group_of(ctx, op);
  links.group = group.shared_from_this();
  links.number = group.next_matrix();
  return shared;
}

}  // namespace spadix::detail
