// Sums, whose adjoint is a broadcast.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail::term {

Term sum(const Term& x, Axes axes);
/// In extended precision, and without a derivative.
Term extended_sum(const Term& x, Axes axes);
/// The sums of the sparse matrix with `values` on `support`.
Term sum_entries(const Support& support, const Term& values, Axes axes);

}  // namespace spadix::detail::term

namespace spadix::detail {

/// The axes that a reduction of `a` along `axis` shrinks: neither, for the members of a batch.
/// Throws if there is no such axis.
Axes along(const char* op, const Expr& a, int axis);

/// The sums of a dense or a sparse matrix, with both axes kept.
Term sums_of(const Value& x, Axes axes);

/// One number for each line of `x`, repeated for each of that line's stored entries.
Term spread(const Value& x, const Term& by_line, Axes axes);

/// A reduction whose result lacks the axes that `reduce` shrinks to extent 1. Both axes stand for
/// a batch's members too. Over members, `reduce` gets the stored values alone, as a dense row for
/// each, and a result along that one axis keeps their pattern.
Expr reduction(const char* op, const Expr& a, Axes axes, Term (*reduce)(const Value&, Axes),
               Linearity linearity = Linearity::none);
using Reducer = std::function<Term(const Setting&, const Value&, Axes)>;
Expr reduction(const char* op, const Expr& a, Axes axes, const Reducer& reduce,
               Linearity linearity = Linearity::none);

}  // namespace spadix::detail
