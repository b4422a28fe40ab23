// Sums, whose adjoint is a broadcast.
#pragma once

#include <spadix/grad/node.hpp>

namespace spadix::detail::term {

Term sum(const Term& x, Axes axes);
/// The sums of the sparse matrix with `values` on `support`.
Term sum_entries(const Support& support, const Term& values, Axes axes);

}  // namespace spadix::detail::term
