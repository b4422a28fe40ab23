#pragma once

#include <functional>
#include <spadix/formats/structure/structure.hpp>

namespace spadix::detail {

/// The canonical support of the product of two canonical supports, which is kept while both are.
/// Finding it takes memory in proportion to the entries of the three, however many products there
/// are. `check` is told of entries that it is certain to have, as soon as that is known, and may
/// throw.
Support product_support(const Context& ctx, const Support& a, const Support& b,
                        const std::function<void(Offset)>& check);

}  // namespace spadix::detail
