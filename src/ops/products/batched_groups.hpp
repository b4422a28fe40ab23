// On a CPU: the rows of a batch's product, for a few members at a time.
#pragma once

#include <spadix/backends/primitives/row_plan.hpp>
#include <spadix/formats/structure/array.hpp>

namespace spadix::detail {

/// y = alpha a x + beta y, where `values` and `x` have contiguous rows. False, with nothing done,
/// if one member after another is faster.
bool try_member_groups(const Context& ctx, const char* label, const RowPlan& plan, double alpha,
                       const Array& values, const Array& x, double beta, const Array& y);

}  // namespace spadix::detail
