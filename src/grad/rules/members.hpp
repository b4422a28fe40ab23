// Ops that take the elements at one position of all the members of a batch together.
#pragma once

#include <functional>
#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail::term {

/// Gets a matrix with a row for each member, and treats each column alone. It returns as many rows,
/// or one.
using DownColumns = std::function<Term(const Term&)>;

/// `function` along the members of `x`: a batch like it, or one matrix.
Term along_members(const Term& x, const DownColumns& function);

/// The elements of such a result at a support, from those of its operand. Null for any other term.
Term along_members_at(const Term& y, const Support& support);

/// Whether each member of `x` is one number.
inline bool is_one_number(const Term& x) { return x->rows == 1 && x->cols == 1; }

/// The elements of each member.
inline double member_size(const Term& x) {
  return static_cast<double>(x->rows) * static_cast<double>(x->cols);
}

}  // namespace spadix::detail::term
