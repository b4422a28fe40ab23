#include "tools.hpp"

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <mutex>

namespace test {
namespace {

namespace tools = Kokkos::Tools::Experimental;
Recorder* recorder = nullptr;
std::mutex memory_mutex;  // OpenMP threads allocate their teams' scratch memory all at once

void on_allocate(Kokkos::Tools::SpaceHandle /*space*/, const char* label, const void* /*data*/,
                 std::uint64_t size) {
  const std::lock_guard lock(memory_mutex);
  recorder->allocations.emplace_back(label);
  recorder->bytes += static_cast<std::int64_t>(size);
  recorder->peak_bytes = std::max(recorder->peak_bytes, recorder->bytes);
}

void on_free(Kokkos::Tools::SpaceHandle /*space*/, const char* /*label*/, const void* /*data*/,
             std::uint64_t size) {
  const std::lock_guard lock(memory_mutex);
  recorder->bytes -= static_cast<std::int64_t>(size);
}

void on_kernel(const char* label, std::uint32_t /*device*/, std::uint64_t* /*id*/) {
  recorder->kernels.emplace_back(label);
}

void on_region(const char* label) { recorder->regions.emplace_back(label); }

void listen(bool on) {
  tools::set_allocate_data_callback(on ? on_allocate : nullptr);
  tools::set_deallocate_data_callback(on ? on_free : nullptr);
  tools::set_begin_parallel_for_callback(on ? on_kernel : nullptr);
  tools::set_begin_parallel_scan_callback(on ? on_kernel : nullptr);
  tools::set_push_region_callback(on ? on_region : nullptr);
}

}  // namespace

Recorder::Recorder() {
  recorder = this;
  listen(true);
}

Recorder::~Recorder() {
  listen(false);
  recorder = nullptr;
}

}  // namespace test
