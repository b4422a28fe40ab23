#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "support/containers.hpp"

namespace test {

/// While it lives, the process can map only so many more bytes, as under `ulimit -v`.
class MemoryCap {
 public:
#if defined(__SANITIZE_ADDRESS__)
  static constexpr bool is_sanitized = true;
#elif defined(__has_feature)
  static constexpr bool is_sanitized = __has_feature(address_sanitizer);
#else
  static constexpr bool is_sanitized = false;
#endif
  /// AddressSanitizer and GPU drivers map what they please, so with them there is no cap.
  static constexpr bool applies = !is_sanitized && std::is_same_v<Memory, Kokkos::HostSpace>;

  explicit MemoryCap(rlim_t bytes = 1'000'000'000) {
    getrlimit(RLIMIT_AS, &before_);
    if (!applies) return;
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlimit cap{pages * sysconf(_SC_PAGESIZE) + bytes, before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_AS, &cap), 0);
  }
  ~MemoryCap() { setrlimit(RLIMIT_AS, &before_); }
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;

 private:
  rlimit before_{};
};

}  // namespace test
