#include "heap.hpp"

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <utility>

namespace test::heap {
namespace {

std::atomic<std::int64_t> live_bytes = 0;
std::atomic<std::int64_t> allocation_count = 0;
thread_local std::int64_t until_failure = -1;
thread_local std::size_t smallest_to_fail = 0;

struct alignas(std::max_align_t) Header {
  std::int64_t bytes;
};

void* obtain(std::size_t bytes) noexcept {
  if (bytes >= smallest_to_fail && until_failure >= 0 && until_failure-- == 0) return nullptr;
  auto* header = static_cast<Header*>(std::malloc(sizeof(Header) + bytes));
  if (header == nullptr) return nullptr;
  header->bytes = static_cast<std::int64_t>(bytes);
  live_bytes += header->bytes;
  ++allocation_count;
  return header + 1;
}

// Out of line, or compilers see a pointer from new reach free.
[[gnu::noinline]] void give_up(void* memory) noexcept {
  if (memory == nullptr) return;
  Header* header = static_cast<Header*>(memory) - 1;
  live_bytes -= header->bytes;
  std::free(header);
}

}  // namespace

Use use() { return {live_bytes, allocation_count}; }
void fail_after(std::int64_t count, std::size_t smallest) {
  until_failure = count;
  smallest_to_fail = smallest;
}
bool stop_failing() { return std::exchange(until_failure, -1) < 0; }

}  // namespace test::heap

// A sanitizer has its own version of each of these, so none may be left to call another.
void* operator new(std::size_t bytes) {
  if (void* memory = test::heap::obtain(bytes)) return memory;
  throw std::bad_alloc();
}
void* operator new[](std::size_t bytes) { return operator new(bytes); }
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  return test::heap::obtain(bytes);
}
void* operator new[](std::size_t bytes, const std::nothrow_t&) noexcept {
  return test::heap::obtain(bytes);
}
void operator delete(void* memory) noexcept { test::heap::give_up(memory); }
void operator delete[](void* memory) noexcept { test::heap::give_up(memory); }
void operator delete(void* memory, std::size_t) noexcept { test::heap::give_up(memory); }
void operator delete[](void* memory, std::size_t) noexcept { test::heap::give_up(memory); }
