#pragma once

#include <spadix/formats/structure/algebra.hpp>

namespace spadix::detail {

/// What `coalesced` keeps. Empty if the structure is found to be canonical already.
Mapped sort_and_merge(const Context& ctx, const StructurePtr& structure);

}  // namespace spadix::detail
