// The sparse products of products.hpp where an operand or a coefficient is complex. Any operand may
// be real, and any may be `conjugated`. A real output takes the real part of the result, and its
// coefficients must be real.
#pragma once

#include <spadix/ops/products/coefficient.hpp>
#include <spadix/ops/products/products.hpp>

namespace spadix::detail {

inline bool any_complex(const Array& a, const Array& b, const Array& c) {
  return is_complex(a.type) || is_complex(b.type) || is_complex(c.type);
}

inline Operand conjugate_of(const Operand& x) {
  return {x.support, x.values, x.rank, is_complex(x.values.type) && !x.conjugated};
}

/// y = alpha a x + beta y, where a is sparse or dense and x is dense.
void complex_spmm(const Context& ctx, const Coefficient& alpha, const Operand& a, const Operand& x,
                  const Coefficient& beta, const Array& y);

/// s_ij = alpha sum_k u_ik v_jk + beta s_ij at each entry of the sparse s, for dense u and v.
void complex_sddmm(const Context& ctx, const Coefficient& alpha, const Operand& u, const Operand& v,
                   const Coefficient& beta, const Operand& s);

}  // namespace spadix::detail
