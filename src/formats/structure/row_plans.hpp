// The forms of a pattern that the products walk. Each is built once, and kept with the pattern.
#pragma once

#include <spadix/backends/primitives/row_plan.hpp>
#include <spadix/formats/structure/structure.hpp>

namespace spadix::detail {

std::shared_ptr<const RowPlan> row_plan(const Context& ctx, const Support& support);

/// A matrix as `joints` times `pieces`, where no row of `pieces` is longer than RowPlan::piece, and
/// `joints` is all ones.
struct CutRows {
  RowPlan pieces;
  RowPlan joints;
};
std::shared_ptr<const CutRows> cut_rows(const Context& ctx, const Support& support);

}  // namespace spadix::detail
