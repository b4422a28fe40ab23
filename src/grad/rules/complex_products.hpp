// A sparse product as one kernel on complex numbers. It comes last, and has no derivative.
#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail::term {

/// re + i im, or its conjugate. `im` is null for a real operand.
struct ComplexOperand {
  Term re;
  Term im;
  bool conjugated = false;
};

/// The complex term that is `factor` times the `spmm` or `sddmm` `like`, of these operands.
Term complex_product(const Node& like, double factor, const ComplexOperand& a,
                     const ComplexOperand& b);

/// A view of a complex term's real parts, for 0, or its imaginary parts, for 1.
Term complex_part(const Term& z, int index);

}  // namespace spadix::detail::term
