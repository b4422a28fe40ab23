#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// Gives one complex kernel the four real sparse products that make a complex one, or the two of a
/// real matrix with the parts of one array. The result has no derivative.
Terms fuse_complex(const Setting& setting, const Terms& roots);

}  // namespace spadix::detail
