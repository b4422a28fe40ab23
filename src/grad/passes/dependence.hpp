#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// Where dy/dx can be other than zero, whatever the values: a canonical support, not transposed,
/// with a row for each element of y and a column for each of x, counted by member, row and column.
/// x is a leaf or a mark. y is differentiated and simplified. While the graph keeps its form, later
/// calls get the same structure and do no pattern work. Throws, for `op`, if the guard refuses it.
Support dependence_of(const Setting& setting, const char* op, const Term& y, const Term& x);

}  // namespace spadix::detail
