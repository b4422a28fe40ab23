#include <sys/mman.h>

#include <memory>
#include <spadix/backends/runtime/huge_pages.hpp>

namespace spadix::detail {

void ask_for_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t page = std::size_t{2} << 20;
  if (std::align(page, page, start, bytes) != nullptr)
    madvise(start, bytes / page * page, MADV_HUGEPAGE);
#endif
}

}  // namespace spadix::detail
