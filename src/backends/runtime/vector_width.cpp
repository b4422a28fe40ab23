#include <algorithm>
#include <cstdlib>
#include <spadix/backends/runtime/vector_width.hpp>
#include <spadix/error.hpp>
#include <string_view>

namespace spadix::detail {
namespace {

#ifdef SPADIX_EMULATE_AVX512
constexpr bool emulates_avx512 = SPADIX_CHOOSES_WIDTH != 0;
#else
constexpr bool emulates_avx512 = false;
#endif

#ifdef SPADIX_ONLY_AVX2
constexpr bool has_only_avx2 = true;
#else
constexpr bool has_only_avx2 = false;
#endif

int processor_bytes() {
#if SPADIX_CHOOSES_WIDTH
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 16;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return has_avx512 ? 64 : 32;
#else
  return 16;
#endif
}

int chosen_bytes() {
  const char* setting = std::getenv("SPADIX_VECTOR_BITS");
  const std::string_view bits = setting != nullptr ? setting : "";
  if (bits.empty()) return processor_bytes();
  if (bits == "512") return emulates_avx512 && processor_bytes() >= 32 ? 64 : processor_bytes();
  if (bits == "256") return std::min(32, processor_bytes());
  if (bits == "128") return 16;
  throw Error(join("spadix: the environment variable SPADIX_VECTOR_BITS is '", bits,
                   "', but must be 128, 256 or 512"));
}

}  // namespace

int usable_vector_bytes() {
  static const int bytes = chosen_bytes();
  return has_only_avx2 ? 32 : bytes;
}

}  // namespace spadix::detail
