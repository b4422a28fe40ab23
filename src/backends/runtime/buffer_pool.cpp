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

Buffer<char> BufferPool::take(const Context& ctx, const char* label, Offset bytes) {
  const Offset size = size_class(bytes);
  Buffer<char> memory = reuse(size);
  if (!memory) memory = ctx.allocate<char>(label, size);
  char* data = memory.get();
  return {data, [pool = weak_from_this(), size, memory = std::move(memory)](char*) mutable {
            if (const auto owner = pool.lock()) owner->give_back(size, std::move(memory));
          }};
}

void BufferPool::next_round() {
  const std::lock_guard lock(mutex_);
  ++round_;
}

std::shared_ptr<void> BufferPool::blas_handle(std::shared_ptr<void> (*make)(const Context&),
                                              const Context& ctx) {
  const std::lock_guard lock(mutex_);
  if (!blas_handle_) blas_handle_ = make(ctx);
  return blas_handle_;
}

Buffer<char> BufferPool::reuse(Offset size) {
  const std::lock_guard lock(mutex_);
  if (auto& blocks = free_[size]; !blocks.empty()) {
    Buffer<char> memory = std::move(blocks.back().memory);
    blocks.pop_back();
    return memory;
  }
  for (auto& [ignored, blocks] : free_) {
    blocks.erase(blocks.begin(), std::find_if(blocks.begin(), blocks.end(), [&](const Block& b) {
                   return round_ - b.last_used < idle_rounds;
                 }));
  }
  return nullptr;
}

void BufferPool::give_back(Offset size, Buffer<char> memory) noexcept {
  const std::lock_guard lock(mutex_);
  try {
    free_[size].push_back({std::move(memory), round_});
  } catch (const std::bad_alloc&) {  // the block is freed instead
  }
}

}  // namespace spadix::detail
