// How a structure keeps, finds and frees what has been derived from it.
#include <algorithm>
#include <spadix/backends/runtime/buffer_pool.hpp>
#include <spadix/formats/structure/structure.hpp>

namespace spadix::detail {

/// What is derived from a structure can be a long chain. So it is all handed to the outermost of
/// these objects on the thread, which frees it in a loop. None of that allocates.
class Structure::Garbage {
 public:
  Garbage() : outer_(outermost()) { outermost() = outer_ != nullptr ? outer_ : this; }
  ~Garbage() {
    while (!items_.empty()) const auto item = items_.extract(items_.begin());
    outermost() = outer_;
  }
  Garbage(const Garbage&) = delete;
  Garbage& operator=(const Garbage&) = delete;

  void add(ByPartner::node_type item) { outermost()->items_.insert(std::move(item)); }

 private:
  static Garbage*& outermost() {
    thread_local Garbage* garbage = nullptr;
    return garbage;
  }

  Garbage* outer_;
  ByPartner items_;
};

Structure::~Structure() {
  Garbage garbage;
  for (const auto& keeper : keepers_) {
    if (const StructurePtr alive = keeper.lock()) alive->forget(this);
  }
  while (!derived_.empty()) garbage.add(derived_.extract(derived_.begin()));
}

void Structure::publish(const Context& ctx, const Structure* partner) const {
  if (BufferPool* pool = ctx.pool()) {
    if (pool->is_private(privacy) || (partner != nullptr && pool->is_private(partner->privacy)))
      return;
    pool->end_privacy();  // the result may lead to any structure made so far
  }
  ctx.fence();
}

void Structure::forget(const Structure* partner) const {
  Garbage garbage;  // it outlives the lock, since freeing can call this function again
  const std::lock_guard lock(mutex_);
  while (auto item = derived_.extract(partner)) garbage.add(std::move(item));
}

void Structure::add_keeper(const Structure& keeper) const {
  const std::lock_guard lock(mutex_);
  if (keepers_.size() == keepers_.capacity()) {
    const auto is_gone = [](const auto& other) { return other.expired(); };
    keepers_.erase(std::remove_if(keepers_.begin(), keepers_.end(), is_gone), keepers_.end());
    keepers_.reserve(2 * keepers_.size());  // or each later call might search again
  }
  keepers_.push_back(keeper.weak_from_this());
}

bool Structure::keeps(const Structure* partner) const {
  const std::lock_guard lock(mutex_);
  return derived_.find(partner) != derived_.end();
}

std::shared_ptr<const void> Structure::find(const Key& key, const Structure* partner) const {
  const std::lock_guard lock(mutex_);
  for (auto [d, end] = derived_.equal_range(partner); d != end; ++d) {
    if (d->second.key == key) return d->second.value;
  }
  return nullptr;
}

std::shared_ptr<const void> Structure::insert(const Key& key, const Structure* partner,
                                              std::shared_ptr<const void> value) const {
  if (partner != nullptr && !keeps(partner)) partner->add_keeper(*this);
  Garbage garbage;
  const std::lock_guard lock(mutex_);
  const auto [begin, end] = derived_.equal_range(partner);
  for (auto from_another_thread = begin; from_another_thread != end; ++from_another_thread) {
    if (from_another_thread->second.key == key) return from_another_thread->second.value;
  }
  const auto is_alike = [&](const auto& d) { return d.second.key.what == key.what; };
  if (std::count_if(begin, end, is_alike) >= most_variants) {
    garbage.add(derived_.extract(std::find_if(begin, end, is_alike)));
  }
  derived_.emplace(partner, Derived{key, value});
  return value;
}

}  // namespace spadix::detail
