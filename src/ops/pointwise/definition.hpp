// SPADIX_POINTWISE(name, formula in a and b) defines a kernel of pointwise.hpp.
#pragma once

#include <spadix/backends/primitives/elementwise.hpp>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/ops/pointwise/kernels.hpp>

namespace spadix::detail::pointwise {

template <class Function>
void run(const Context& ctx, const Array& a, const Array& b, const Array& out) {
  with_scalar(out.type, [&](auto zero) {
    using Scalar = decltype(zero);
    map_elements(ctx, Function::label, out.rows, out.cols, Function{}, a.strided<const Scalar>(),
                 b.strided<const Scalar>(), out.strided<Scalar>());
  });
}

template <class Function>
double on_host(double a, double b) {
  return Function{}(a, b);
}

}  // namespace spadix::detail::pointwise

#define SPADIX_POINTWISE(name, formula)                                 \
  struct Function_##name {                                              \
    static constexpr const char* label = "spadix::" #name "::elements"; \
    template <class T>                                                  \
    KOKKOS_FUNCTION T operator()(T a, [[maybe_unused]] T b) const {     \
      return formula;                                                   \
    }                                                                   \
  };                                                                    \
  const Kernel name{#name, run<Function_##name>, on_host<Function_##name>};
