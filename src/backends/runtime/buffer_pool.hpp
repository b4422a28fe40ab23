#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <spadix/backends/runtime/context.hpp>
#include <vector>

namespace spadix::detail {

/// Recycles scratch memory on one instance, whose order of execution makes it safe to hand a
/// block out again while the kernels that used it are still queued.
///
/// A request is served only from its own size class, so the second run of any sequence of
/// requests allocates nothing.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  /// Whenever the pool has to allocate, it first frees blocks idle for this many rounds.
  static constexpr Offset idle_rounds = 16;

  /// The block returns to the pool when the last copy of the result goes.
  Buffer<char> take(const Context& ctx, const char* label, Offset bytes);

  /// Marks the start of one call of the function object that owns the pool.
  void next_round();

  /// The instance's handle for the vendor's BLAS, which is slow to make and has memory of its own.
  std::shared_ptr<void> blas_handle(std::shared_ptr<void> (*make)(const Context&),
                                    const Context& ctx);

 private:
  struct Block {
    Buffer<char> memory;
    Offset last_used;
  };

  Buffer<char> reuse(Offset size);
  void give_back(Offset size, Buffer<char> memory) noexcept;

  std::mutex mutex_;
  std::map<Offset, std::vector<Block>> free_;  // by size class, each from oldest to newest
  Offset round_ = 0;
  std::shared_ptr<void> blas_handle_;
};

}  // namespace spadix::detail
