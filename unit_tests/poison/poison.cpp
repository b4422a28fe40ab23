// Makes a CPU as strict as a GPU about who may touch a view. With --poison,
// AddressSanitizer stops any access to a view's elements outside a kernel or a copy.
#include <gtest/gtest.h>

#include <Kokkos_Core.hpp>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "support/environment.hpp"

// AddressSanitizer's interface, whose header not every linter has.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" void __asan_poison_memory_region(const volatile void*, std::size_t);
extern "C" void __asan_unpoison_memory_region(const volatile void*, std::size_t);
extern "C" void* __asan_region_is_poisoned(const void*, std::size_t);
// NOLINTEND(readability-identifier-naming)

namespace test {
namespace {

using Kokkos::Tools::SpaceHandle;

std::mutex mutex;  // tests may drive instances from several threads
std::unordered_map<const char*, std::size_t> views;  // their elements and bytes
int open_windows = 0;                         // kernels and copies in progress, which may nest
thread_local std::vector<bool> region_opens;  // whether each region in progress is such a window

bool starts_with(std::string_view text, std::string_view start) {
  return text.substr(0, start.size()) == start;
}

/// AddressSanitizer cannot poison just the start of a group of 8 bytes, so this goes on into the
/// allocation's padding. That stays poisoned, which also stops a kernel that overruns by one.
void hide(const char* elements, std::size_t bytes) {
  __asan_poison_memory_region(elements, (bytes / 8 + 1) * 8);
}

void open_window() {
  const std::lock_guard lock(mutex);
  if (open_windows++ > 0) return;
  for (const auto& [elements, bytes] : views) __asan_unpoison_memory_region(elements, bytes);
}

void close_window() {
  const std::lock_guard lock(mutex);
  if (--open_windows > 0) return;
  for (const auto& [elements, bytes] : views) hide(elements, bytes);
}

/// Tools are given the address of the header, which Kokkos itself reads on the host.
const char* elements_of(const void* allocation) {
  return static_cast<const char*>(allocation) + sizeof(Kokkos::Impl::SharedAllocationHeader);
}

void on_allocate(SpaceHandle /*space*/, const char* label, const void* data, std::uint64_t bytes) {
  if (starts_with(label, "Kokkos::") || starts_with(label, "[unlabeled]")) return;  // its own
  // An empty view is reported with the size of its header, which then reaches past its allocation.
  if (__asan_region_is_poisoned(elements_of(data), bytes) != nullptr) bytes = 0;
  const std::lock_guard lock(mutex);
  views.emplace(elements_of(data), bytes);
  if (open_windows == 0) hide(elements_of(data), bytes);
}

void on_free(SpaceHandle /*space*/, const char* /*label*/, const void* data,
             std::uint64_t /*bytes*/) {
  const std::lock_guard lock(mutex);
  views.erase(elements_of(data));
}

void on_kernel(const char* /*label*/, std::uint32_t /*device*/, std::uint64_t* /*id*/) {
  open_window();
}

void on_kernel_end(std::uint64_t /*id*/) { close_window(); }

void on_copy(SpaceHandle /*to_space*/, const char* /*to_label*/, const void* /*to*/,
             SpaceHandle /*from_space*/, const char* /*from_label*/, const void* /*from*/,
             std::uint64_t /*bytes*/) {
  open_window();
}

/// On a host, Context copies with memcpy and Kokkos Kernels multiplies with the system's BLAS.
void on_region(const char* label) {
  const std::string_view name = label;
  region_opens.push_back(name == "spadix::context::download" || name == "spadix::context::upload" ||
                         starts_with(name, "KokkosBlas::gemm"));
  if (region_opens.back()) open_window();
}

void on_region_end() {
  if (region_opens.back()) close_window();
  region_opens.pop_back();
}

/// A window that stayed open would let everything after it pass.
class WindowCheck : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& /*test*/) override {
    EXPECT_EQ(open_windows, 0) << "a kernel or a copy began and never ended";
  }
};

void poison_views() {
  namespace tools = Kokkos::Tools::Experimental;
  tools::set_allocate_data_callback(on_allocate);
  tools::set_deallocate_data_callback(on_free);
  tools::set_begin_parallel_for_callback(on_kernel);
  tools::set_begin_parallel_reduce_callback(on_kernel);
  tools::set_begin_parallel_scan_callback(on_kernel);
  tools::set_end_parallel_for_callback(on_kernel_end);
  tools::set_end_parallel_reduce_callback(on_kernel_end);
  tools::set_end_parallel_scan_callback(on_kernel_end);
  tools::set_begin_deep_copy_callback(on_copy);
  tools::set_end_deep_copy_callback(close_window);
  tools::set_push_region_callback(on_region);
  tools::set_pop_region_callback(on_region_end);
  testing::UnitTest::GetInstance()->listeners().Append(new WindowCheck);
}

class Poison : public testing::Environment {
  void SetUp() override {
    if (uses_poison()) poison_views();
  }
};

const auto* const registered = testing::AddGlobalTestEnvironment(new Poison);

}  // namespace
}  // namespace test
