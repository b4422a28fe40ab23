// Sums and other reductions over the members of a batch.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// A second base for an op that `takes_batch` and whose kernel, given a result of one member,
/// writes the sum over its inputs' members. Only `fold_member_sums` asks for that.
struct AddsMembers {};

}  // namespace spadix::detail

namespace spadix::detail::term {

/// The sum of the `members` matrices that `x` is, or stands for.
Term member_sum(const Term& x, Offset members);

/// A row for each member, with its elements.
Term member_rows(const Term& x);

}  // namespace spadix::detail::term
