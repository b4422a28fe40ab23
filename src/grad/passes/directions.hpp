// A linear map, applied to many directions at once.
#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// `image` is linear in the leaf `direction`, and holds no request for a derivative. Returns it for
/// each member of `directions`, which has that leaf's elements. So has each member of the result
/// those of `image`, in some shape.
Term along_each(const Term& image, const Term& direction, const Term& directions);

/// A bound on the largest array that one direction adds to that graph.
double bytes_per_direction(const Term& image, const Term& direction);

}  // namespace spadix::detail
