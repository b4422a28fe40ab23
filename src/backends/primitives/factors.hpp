// What an entry of a row schedule's kernel multiplies its dense row by.
#pragma once

#include <type_traits>

namespace spadix::detail {

/// For dense rows of complex numbers, which a schedule sees as twice as many real columns.
template <class Scalar>
struct ComplexFactor {
  Scalar re;
  Scalar im;
};

template <class Kernel, class = void>
struct KernelFactor {
  using type = typename Kernel::Scalar;
};
template <class Kernel>
struct KernelFactor<Kernel, std::void_t<typename Kernel::Factor>> {
  using type = typename Kernel::Factor;
};

/// The kernel's `Factor`, if it names one, and otherwise its `Scalar`.
template <class Kernel>
using FactorOf = typename KernelFactor<Kernel>::type;

}  // namespace spadix::detail
