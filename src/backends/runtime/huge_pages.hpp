#pragma once

#include <cstddef>

namespace spadix::detail {

/// For host memory that has not been touched yet. A solver's set-up would spend a fifth of its time
/// on the faults of small pages, and a sparse product half. This is advice, which a system may
/// ignore.
void ask_for_huge_pages(void* start, std::size_t bytes);

}  // namespace spadix::detail
