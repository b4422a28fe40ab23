#include <spadix/backends/primitives/loops.hpp>

namespace spadix::detail {

void set_numbers(const Context& ctx, const char* label, Offset* target, Offset count,
                 Offset value) {
  for_each(
      ctx, label, count, KOKKOS_LAMBDA(Offset k) { target[k] = value; });
}

}  // namespace spadix::detail
