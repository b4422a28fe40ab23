#include <algorithm>
#include <spadix/backends/runtime/buffer_pool.hpp>

namespace spadix::detail {
namespace {

// Eight classes to each doubling: sizes that vary a little share a class, and waste at most 1/8.
Offset size_class(Offset bytes) {
  Offset step = 64;
  while (step <= bytes / 16) step *= 2;
  return std::max(step, ceil_div(bytes, step) * step);
}

}  // namespace

Offset Patience::rounds() const { return BufferPool::idle_rounds << std::min(2 * mistakes_, 32); }

bool Patience::has_run_out(Offset all, Offset idle) {
  constexpr Offset not_worth_it = Offset{1} << 20;
  if (regrown_ > 0 && all >= regrown_) {
    ++mistakes_;
    regrown_ = 0;
    return false;
  }
  if (idle <= std::max(not_worth_it, all - idle)) return false;
  regrown_ = all - idle / 2;
  return true;
}

std::shared_ptr<const BufferPool::Memory> BufferPool::take(const char* label, Offset bytes,
                                                           int item_bytes, Make make) {
  Class size{item_bytes, size_class(bytes)};
  std::unique_ptr<Memory> memory = reuse(size);
  if (!memory) {
    memory = make(label, size.second);
    const std::lock_guard lock(mutex_);
    bytes_ += size.second;
  }
  return {memory.release(), [pool = weak_from_this(), size](Memory* returned) {
            std::unique_ptr<Memory> block(returned);
            if (const auto owner = pool.lock()) owner->give_back(size, std::move(block));
          }};
}

void BufferPool::next_round() {
  const std::lock_guard lock(mutex_);
  privacy_ = nullptr;
  if (++round_ % idle_rounds != 0) return;
  const Offset rounds = patience_.rounds();
  if (patience_.has_run_out(bytes_, idle_bytes(rounds, false))) idle_bytes(rounds, true);
}

bool BufferPool::is_warm() const {
  const std::lock_guard lock(mutex_);
  return round_ > 1;
}

std::shared_ptr<const void> BufferPool::privacy() {
  const std::lock_guard lock(mutex_);
  if (!privacy_) privacy_ = std::make_shared<char>();
  return privacy_;
}

bool BufferPool::is_private(const std::shared_ptr<const void>& mark) const {
  const std::lock_guard lock(mutex_);
  return mark && mark == privacy_;
}

void BufferPool::end_privacy() {
  const std::lock_guard lock(mutex_);
  privacy_ = nullptr;
}

std::shared_ptr<void> BufferPool::blas_handle(std::shared_ptr<void> (*make)(const Context&),
                                              const Context& ctx) {
  const std::lock_guard lock(mutex_);
  if (!blas_handle_) blas_handle_ = make(ctx);
  return blas_handle_;
}

std::unique_ptr<BufferPool::Memory> BufferPool::reuse(Class& size) {
  const std::lock_guard lock(mutex_);
  const auto take_from = [](std::vector<Block>& blocks) -> std::unique_ptr<Memory> {
    const auto block = std::find_if(blocks.rbegin(), blocks.rend(),
                                    [](const Block& b) { return !b.memory->is_seen(); });
    if (block == blocks.rend()) return nullptr;
    std::unique_ptr<Memory> memory = std::move(block->memory);
    blocks.erase(std::next(block).base());
    return memory;
  };
  // Values vary only where patterns come and go, past the first calls of a vjp and its pullback.
  const bool has_had_patterns = !free_.empty() && free_.rbegin()->first.first > 1;
  const bool varies = size.first > 1 || (round_ > 3 && has_had_patterns);
  const Class most{size.first, varies ? std::max(2 * size.second, small_bytes) : size.second};
  const auto own = free_.lower_bound(size);
  for (auto next = own; next != free_.end() && next->first <= most; ++next) {
    if (auto memory = take_from(next->second)) {
      size = next->first;
      return memory;
    }
  }
  // Indices are asked for again only if the patterns change, and then their sizes will too.
  bool will_vary = size.first > 1;
  const Class least{size.first, size.second / 2};
  for (auto next = std::make_reverse_iterator(own);
       varies && next != free_.rend() && next->first >= least; ++next) {
    if (!take_from(next->second)) continue;
    bytes_ -= next->first.second;
    will_vary = true;
    break;
  }
  if (will_vary) size.second = size_class(with_room(size.second));
  idle_bytes(idle_rounds, true);
  return nullptr;
}

void BufferPool::give_back(Class size, std::unique_ptr<Memory> memory) noexcept {
  // Past a few, the blocks that the caller still sees are left to the caller.
  constexpr std::size_t most_seen = 16;
  const std::lock_guard lock(mutex_);
  try {
    std::vector<Block>& blocks = free_[size];
    const bool hoards = memory->is_seen() && blocks.size() >= most_seen &&
                        blocks[blocks.size() - most_seen].memory->is_seen();
    if (!hoards) return blocks.push_back({std::move(memory), round_});
  } catch (const std::bad_alloc&) {  // the block is freed instead
  }
  bytes_ -= size.second;
}

Offset BufferPool::idle_bytes(Offset rounds, bool frees_them) {
  Offset bytes = 0;
  for (auto& [size, blocks] : free_) {
    const auto end = std::partition_point(blocks.begin(), blocks.end(), [&](const Block& b) {
      return round_ - b.last_used >= rounds;
    });
    bytes += (end - blocks.begin()) * size.second;
    if (frees_them) blocks.erase(blocks.begin(), end);
  }
  if (frees_them) bytes_ -= bytes;
  return bytes;
}

}  // namespace spadix::detail
