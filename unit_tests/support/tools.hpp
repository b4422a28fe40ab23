#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace test {

/// Records, through Kokkos Tools callbacks, what happens while it lives. One at a time.
class Recorder {
 public:
  Recorder();
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  std::vector<std::string> allocations;  // their labels
  std::vector<std::string> kernels;
  std::vector<std::string> regions;
  std::int64_t bytes = 0;  // allocated less freed
  std::int64_t peak_bytes = 0;
};

}  // namespace test
