#pragma once

#include <Kokkos_Macros.hpp>
#include <cstdint>

namespace spadix::detail {

/// The n-th output of the SplitMix64 generator (Steele, Lea and Flood, 2014) from `state`.
KOKKOS_INLINE_FUNCTION std::uint64_t split_mix(std::uint64_t state, std::uint64_t n) {
  std::uint64_t z = state + (n + 1) * 0x9E3779B97F4A7C15U;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
  z = (z ^ z >> 27) * 0x94D049BB133111EBU;
  return z ^ z >> 31;
}

}  // namespace spadix::detail
