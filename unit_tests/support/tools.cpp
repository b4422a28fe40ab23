#include "tools.hpp"

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <mutex>
#include <string_view>

namespace test {
namespace {

namespace tools = Kokkos::Tools::Experimental;
using Kokkos::Tools::SpaceHandle;

Recorder* recorder = nullptr;
tools::EventSet earlier;
std::mutex memory_mutex;  // OpenMP threads allocate their teams' scratch memory all at once

template <class Callback, class... Arguments>
void pass_on(Callback callback, Arguments... arguments) {
  if (callback != nullptr) callback(arguments...);
}

void on_allocate(SpaceHandle space, const char* label, const void* data, std::uint64_t size) {
  const std::lock_guard lock(memory_mutex);
  recorder->allocations.emplace_back(label);
  recorder->timeline.emplace_back("allocate");
  recorder->bytes += static_cast<std::int64_t>(size);
  recorder->peak_bytes = std::max(recorder->peak_bytes, recorder->bytes);
  pass_on(earlier.allocate_data, space, label, data, size);
}

void on_free(SpaceHandle space, const char* label, const void* data, std::uint64_t size) {
  const std::lock_guard lock(memory_mutex);
  recorder->timeline.emplace_back("free");
  recorder->bytes -= static_cast<std::int64_t>(size);
  pass_on(earlier.deallocate_data, space, label, data, size);
}

void record_kernel(const char* label, std::uint32_t device) {
  recorder->instances.push_back(device);
  recorder->kernels.emplace_back(label);
  recorder->timeline.emplace_back("kernel");
}

void on_for(const char* label, std::uint32_t device, std::uint64_t* id) {
  record_kernel(label, device);
  pass_on(earlier.begin_parallel_for, label, device, id);
}

void on_scan(const char* label, std::uint32_t device, std::uint64_t* id) {
  record_kernel(label, device);
  pass_on(earlier.begin_parallel_scan, label, device, id);
}

void on_reduce(const char* label, std::uint32_t device, std::uint64_t* id) {
  recorder->instances.push_back(device);
  recorder->timeline.emplace_back("parallel_reduce");
  pass_on(earlier.begin_parallel_reduce, label, device, id);
}

void on_copy(SpaceHandle to_space, const char* to_label, const void* to, SpaceHandle from_space,
             const char* from_label, const void* from, std::uint64_t size) {
  recorder->timeline.emplace_back("deep_copy");
  pass_on(earlier.begin_deep_copy, to_space, to_label, to, from_space, from_label, from, size);
}

void on_region(const char* label) {
  constexpr std::string_view context = "spadix::context::";
  const std::string& name = recorder->regions.emplace_back(label);
  if (name.rfind(context, 0) == 0) recorder->timeline.push_back(name.substr(context.size()));
  if (name.rfind("KokkosBlas::gemm", 0) == 0 || name == "spadix::gemm::cublas")
    recorder->timeline.emplace_back("gemm");
  pass_on(earlier.push_region, label);
}

}  // namespace

Recorder::Recorder() {
  recorder = this;
  earlier = tools::get_callbacks();
  tools::set_allocate_data_callback(on_allocate);
  tools::set_deallocate_data_callback(on_free);
  tools::set_begin_parallel_for_callback(on_for);
  tools::set_begin_parallel_scan_callback(on_scan);
  tools::set_begin_parallel_reduce_callback(on_reduce);
  tools::set_begin_deep_copy_callback(on_copy);
  tools::set_push_region_callback(on_region);
}

void Recorder::forget_events() {
  for (auto* list : {&allocations, &kernels, &regions, &timeline}) list->clear();
  instances.clear();
}

Recorder::~Recorder() {
  tools::set_callbacks(earlier);
  recorder = nullptr;
}

}  // namespace test
