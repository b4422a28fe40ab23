// Host memory for factors and fronts.
#pragma once

#include <cstdlib>
#include <memory>
#include <spadix/backends/runtime/huge_pages.hpp>
#include <spadix/backends/runtime/types.hpp>

namespace spadix::detail {

struct FreeFactors {
  void operator()(double* memory) const { std::free(memory); }
};
using FactorMemory = std::unique_ptr<double, FreeFactors>;

/// Uninitialized, or null if there is none. It is aligned, since a BLAS may round by the address.
/// In small pages, first touches would take a fifth of a factorization.
inline FactorMemory allocate_factors(std::size_t count) {
  constexpr std::size_t huge_page = std::size_t{1} << 21;
  const std::size_t bytes = count * sizeof(double);
  const std::size_t alignment = bytes < 2 * huge_page ? std::size_t{cache_line} : huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) return nullptr;
  if (alignment == huge_page) ask_for_huge_pages(memory, bytes);
  return FactorMemory(static_cast<double*>(memory));
}

}  // namespace spadix::detail
