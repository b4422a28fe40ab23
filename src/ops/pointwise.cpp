#include <spadix/backends/compat.hpp>
#include <spadix/backends/elementwise.hpp>
#include <spadix/ops/pointwise.hpp>

namespace spadix::detail::pointwise {
namespace {

template <class Function>
void run(const Context& ctx, const char* label, const Array& a, const Array& b, const Array& out) {
  with_scalar(out.type, [&](auto zero) {
    using Scalar = decltype(zero);
    map_elements(ctx, label, out.rows, out.cols, Function{}, a.strided<const Scalar>(),
                 b.strided<const Scalar>(), out.strided<Scalar>());
  });
}

}  // namespace

#define SPADIX_POINTWISE(name, formula)                                             \
  namespace {                                                                       \
  struct Function_##name {                                                          \
    template <class T>                                                              \
    KOKKOS_FUNCTION T operator()(T a, [[maybe_unused]] T b) const {                 \
      return formula;                                                               \
    }                                                                               \
  };                                                                                \
  }                                                                                 \
  void name(const Context& ctx, const Array& a, const Array& b, const Array& out) { \
    run<Function_##name>(ctx, "spadix::" #name "::elements", a, b, out);            \
  }

SPADIX_POINTWISE(add, (a + b))
SPADIX_POINTWISE(subtract, (a - b))
SPADIX_POINTWISE(multiply, (a * b))
SPADIX_POINTWISE(divide, (a / b))
SPADIX_POINTWISE(square, (a * a))
SPADIX_POINTWISE(exp, math::exp(a))
SPADIX_POINTWISE(log, math::log(a))

}  // namespace spadix::detail::pointwise
