// What this rank has asked of MPI, as seen through the profiling interface.
#pragma once

#include <cstdint>

struct Traffic {
  std::int64_t exchanges = 0;
  std::int64_t messages = 0;
  std::int64_t bytes = 0;
  std::int64_t all_reduces = 0;
  double seconds = 0;  // inside those calls
};

inline Traffic traffic;
