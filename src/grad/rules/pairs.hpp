// The two parts of a complex value as one real term, which is how solves take them.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail::term {

/// Twice the rows: each of `re`, followed by the same one of `im`.
Term paired_rows(const Term& re, const Term& im);
/// One of the two again: the even rows for 0, and the odd ones for 1. It is a view.
Term unpaired_rows(const Term& pairs, int part);

/// The parts of a matrix's stored values as 1 x 2 nnz, in the order that complex numbers have them.
Term paired_values(const Term& re, const Term& im);

}  // namespace spadix::detail::term
