#include <spadix/backends/runtime/types.hpp>
#include <spadix/error.hpp>

namespace spadix::detail {

void refuse_scalar(ScalarType type) {
  fail("kernel", "it takes real numbers, but an operand holds ", name_of(type));
}

}  // namespace spadix::detail
