// A host's parallel loops. They all pass through for_parts, so that one compiled body serves every
// host execution space.
#pragma once

#include <functional>
#include <spadix/backends/runtime/function_ref.hpp>
#include <spadix/backends/runtime/instance.hpp>

namespace spadix::detail {

/// Runs body(0) .. body(parts - 1) on a host instance's threads.
void for_parts(const Context& ctx, const char* label, int parts, FunctionRef<int> body);

/// Into how many parts a host should cut a job of about `work` arithmetic operations.
int count_parts(const Context& ctx, Offset work);

/// Where part `part` of `parts` starts in [0, count).
KOKKOS_INLINE_FUNCTION Offset part_start(Offset count, Offset parts, Offset part) {
  return count / parts * part + count % parts * part / parts;
}

/// Runs body(begin, end) over pieces of [0, count) on a host instance's threads.
template <class Body>
void for_ranges(const Context& ctx, const char* label, Offset count, Offset work_per_item,
                const Body& body) {
  const auto parts =
      static_cast<int>(std::min<Offset>(count, count_parts(ctx, count * work_per_item)));
  for_parts(ctx, label, parts, [&](int part) {
    body(part_start(count, parts, part), part_start(count, parts, part + 1));
  });
}

}  // namespace spadix::detail
