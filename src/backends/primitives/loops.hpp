// Flat parallel loops. On a host they all pass through for_parts, so that one compiled body
// serves every host execution space.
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

/// Runs body(i) for each i in [0, count) on any instance.
template <class Body>
void for_each(const Context& ctx, const char* label, Offset count, const Body& body,
              Offset work_per_item = 4) {
  if (count == 0) return;
  if constexpr (has_device) {
    if (ctx.on_device()) {
      using Policy = Kokkos::RangePolicy<DeviceExec, Kokkos::IndexType<Offset>>;
      Kokkos::parallel_for(label, Policy(device_of(ctx), 0, count), body);
      return;
    }
  }
  for_ranges(ctx, label, count, work_per_item, [&](Offset begin, Offset end) {
    const Body local = body;
    for (Offset i = begin; i < end; ++i) local(i);
  });
}

/// How many consecutive items one thread takes in `for_blocks`.
inline constexpr Offset block_size = 128;

template <class Body>
struct BlockBody {
  Body body;
  Offset count;

  KOKKOS_FUNCTION void operator()(Offset block) const {
    const Offset begin = block * block_size;
    body(begin, begin + block_size < count ? begin + block_size : count);
  }
};

/// Runs body(begin, end) for each block of [0, count) on any instance.
template <class Body>
void for_blocks(const Context& ctx, const char* label, Offset count, const Body& body) {
  for_each(ctx, label, ceil_div(count, block_size), BlockBody<Body>{body, count}, 4 * block_size);
}

}  // namespace spadix::detail
