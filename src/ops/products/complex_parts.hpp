// Between complex numbers, which are interleaved, and their parts as two real arrays.
#pragma once

#include <spadix/formats/structure/array.hpp>
#include <spadix/ops/products/coefficient.hpp>

namespace spadix::detail {

/// The numbers re + i sign im, for real arrays of one shape. A `sign` of 0 does not read `im`.
struct ComplexParts {
  Array re;
  Array im;
  double sign = 1;
};

/// `z` may be real.
ComplexParts split_parts(const Array& z, bool conjugated = false);

/// out = alpha z + beta out in one pass, where beta == 0 does not read the complex `out`. It may be
/// a batch, and a part may then have one member for all.
void blend_parts(const Context& ctx, const Coefficient& alpha, const ComplexParts& z,
                 const Coefficient& beta, const Array& out);

/// The complex matrix with these parts: their own memory if they lie interleaved, or else a copy.
Array joined_parts(const Context& ctx, const Array& re, const Array& im);

}  // namespace spadix::detail
