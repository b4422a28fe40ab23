#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace test {

/// Records, through Kokkos Tools callbacks, what happens while it lives. One at a time. The
/// callbacks that were set before it are still called.
class Recorder {
 public:
  Recorder();
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  /// Empties the lists, and goes on counting bytes.
  void forget_events();

  std::vector<std::string> allocations;  // their labels
  std::vector<std::string> kernels;
  std::vector<std::uint32_t> instances;  // of each launch
  std::vector<std::string> regions;
  /// In order: "kernel" for each launch, and what makes a host wait for a device, which is "fence",
  /// "download", "upload", "deep_copy", "parallel_reduce", "allocate" or "free". A
  /// dense product is "gemm".
  std::vector<std::string> timeline;
  std::int64_t bytes = 0;  // allocated less freed
  std::int64_t peak_bytes = 0;
};

}  // namespace test
