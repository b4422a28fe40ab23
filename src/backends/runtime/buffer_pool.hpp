#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <spadix/backends/runtime/context.hpp>
#include <vector>

namespace spadix::detail {

/// Decides when a pool that has all it needs gives idle memory back: when that is most of what it
/// has. If the memory is then needed again, as in the sweeps of a time loop, it waits longer.
class Patience {
 public:
  /// After which a block is idle.
  Offset rounds() const;
  /// Given the bytes of a pool, and those of them that are idle.
  bool has_run_out(Offset all, Offset idle);

 private:
  int mistakes_ = 0;
  Offset regrown_ = 0;  // the bytes that would show the last decision to be one
};

/// Recycles memory on one instance, whose order of execution makes it safe to hand a block out
/// again while the kernels that used it are still queued.
///
/// In the first round a request is served only from its own size class, so a second run of the same
/// requests allocates nothing. Later ones may vary: they take blocks up to twice their size, and
/// replace one that they have outgrown by one with room to spare.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  /// Whenever the pool has to allocate, it first frees blocks idle for this many rounds.
  static constexpr Offset idle_rounds = 16;
  /// A block up to this size serves any smaller request.
  static constexpr Offset small_bytes = 4096;
  static constexpr Offset with_room(Offset size) { return size + size / 4; }

  struct Memory {
    virtual ~Memory() = default;
    /// Whether the caller still has a view of it.
    virtual bool is_seen() const = 0;

    void* data = nullptr;
  };
  using Make = std::unique_ptr<Memory> (*)(const char* label, Offset bytes);

  /// Memory that a `make` for items of this size returned. It comes back when the last copy of the
  /// result goes.
  std::shared_ptr<const Memory> take(const char* label, Offset bytes, int item_bytes, Make make);

  /// Marks the start of one call of the function object that owns the pool.
  void next_round();
  bool is_warm() const;

  /// A mark for what is made now, which nothing outside the running call can reach until that ends
  /// or calls `end_privacy`.
  std::shared_ptr<const void> privacy();
  bool is_private(const std::shared_ptr<const void>& mark) const;
  void end_privacy();

  /// The instance's handle for the vendor's BLAS, which is slow to make and has memory of its own.
  std::shared_ptr<void> blas_handle(std::shared_ptr<void> (*make)(const Context&),
                                    const Context& ctx);

 private:
  using Class = std::pair<int, Offset>;  // the bytes of an item and of the block
  struct Block {
    std::unique_ptr<Memory> memory;
    Offset last_used;
  };

  /// A free block, or null. `size` becomes the class that it has, or should have.
  std::unique_ptr<Memory> reuse(Class& size);
  void give_back(Class size, std::unique_ptr<Memory> memory) noexcept;
  /// The bytes of the blocks that have been idle for so long.
  Offset idle_bytes(Offset rounds, bool frees_them);

  mutable std::mutex mutex_;
  std::map<Class, std::vector<Block>> free_;  // each from oldest to newest
  Offset bytes_ = 0;                          // free or not
  Offset round_ = 0;
  Patience patience_;
  std::shared_ptr<const void> privacy_;
  std::shared_ptr<void> blas_handle_;
};

}  // namespace spadix::detail
