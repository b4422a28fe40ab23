// The eager kernels over a halo. Each is collective, and trusts its shapes. `values` are those of
// the canonical pattern.
#pragma once

#include <spadix/dist/halo.hpp>

namespace spadix::detail {

/// A matrix's values, with those of its edge collected once for any number of products.
struct HaloValues {
  HaloValues(const Context& ctx, const Halo& halo, const Array& values);

  Array all;
  Array edge;  // if the halo has an overlap
};

/// Sets `all` to the rows for every local item, from the own ones in `x`.
void extend(const Context& ctx, const Links& links, const Array& x, const Array& all);
/// Its adjoint: each row of `x` becomes the sum of the ranks' rows for that item.
void fold(const Context& ctx, const Links& links, const Array& all, const Array& x);

/// y = A x, x = A^T y and values = y x^T, which are each other's adjoints.
void halo_spmm(const Context& ctx, const Halo& halo, const HaloValues& values, const Array& x,
               const Array& y);
void halo_spmm_transposed(const Context& ctx, const Halo& halo, const HaloValues& values,
                          const Array& y, const Array& x);
void halo_sddmm(const Context& ctx, const Halo& halo, const Array& y, const Array& x,
                const Array& values);

}  // namespace spadix::detail
