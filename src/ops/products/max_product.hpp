// y_ij = max_p a_p x_{column(p), j}, over the entries p of row i, or 0 if it has none.
//
// A pair (p, j) whose product is y_ij is a winner. With the winners fixed, y is linear in a and in
// x, so its derivatives of every order are sums over the winners of two factors.
//
// Both kernels take batches, in which an input may have one member for all. A result of one member
// of `sum_winners` is the sum over the inputs' members.
#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

void max_product(const Context& ctx, const Operand& a, const Array& x, const Array& y);

/// Three arrays, shaped like the values of a, like x and like y.
using ProductArrays = std::array<Array, 3>;

/// factors[target] becomes the sum, over the winners that `product` defines, of the other two.
void sum_winners(const Context& ctx, const Support& support, const ProductArrays& product,
                 const ProductArrays& factors, std::size_t target);

}  // namespace spadix::detail
