#pragma once

#include <memory>
#include <spadix/backends/runtime/tuning.hpp>
#include <spadix/backends/runtime/types.hpp>
#include <vector>

namespace spadix::detail {

class BufferPool;
class Coordinator;
struct Instance;

/// How kernels are laid over the hardware. Devices always use `teams`; hosts can use either.
enum class Schedule { tiles, teams };

/// An execution space instance with its type erased, which lets everything above the kernels
/// compile once and without Kokkos' headers. `make_context` in instance.hpp creates one.
class Context {
 public:
  Context(std::shared_ptr<const Instance> instance, Schedule schedule);
  // There is no move, so whatever holds a context has an instance even after it is moved from.
  Context(const Context&) = default;
  Context& operator=(const Context&) = default;

  /// The same instance, with scratch memory recycled through a pool: for null, a new one.
  Context with_pool(std::shared_ptr<BufferPool> pool = nullptr) const;
  /// The same instance, with calls that go through a coordinator or, for null, that do not.
  Context with_coordinator(std::shared_ptr<Coordinator> coordinator) const;

  const Instance& instance() const { return *instance_; }
  BufferPool* pool() const { return pool_.get(); }
  Coordinator* coordinator() const { return coordinator_.get(); }
  Schedule schedule() const { return schedule_; }
  const Tuning& tuning() const;
  /// Of the vectors that a host's kernels use.
  int vector_bytes() const { return vector_bytes_; }
  bool on_device() const { return on_device_; }
  bool can_access(Access access) const { return on_device_ ? access.device : access.host; }
  Access own_access() const { return {!on_device_, on_device_}; }
  int threads() const;

  /// Uninitialized memory for patterns, which `view_of` can show to the caller. T is Index, Offset
  /// or char. It comes from the pool only once that is warm: what a first call builds is mostly
  /// built once, and its temporaries would stay for nothing.
  template <class T>
  Buffer<T> allocate(const char* label, Offset count) const;

  /// Uninitialized memory from the pool, if there is one.
  Buffer<char> scratch(const char* label, Offset bytes) const;

  /// Waits for this instance alone.
  void fence() const;

  /// Copies between ordinary host memory and the instance's memory. Both fence.
  void download(void* host, const void* source, Offset bytes) const;
  void upload(void* destination, const void* host, Offset bytes) const;

  template <class T>
  T read(const T* source) const {
    T value{};
    download(&value, source, sizeof(T));
    return value;
  }

  template <class T>
  std::vector<T> read(const T* source, Offset count) const {
    std::vector<T> items(static_cast<std::size_t>(count));
    download(items.data(), source, count * Offset{sizeof(T)});
    return items;
  }

 private:
  std::shared_ptr<const Instance> instance_;
  std::shared_ptr<BufferPool> pool_;
  std::shared_ptr<Coordinator> coordinator_;
  bool on_device_;
  Schedule schedule_;
  int vector_bytes_;
};

/// A Kokkos Tools region for the lifetime of this object.
class Region {
 public:
  explicit Region(const char* label);
  ~Region();
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
};

}  // namespace spadix::detail
