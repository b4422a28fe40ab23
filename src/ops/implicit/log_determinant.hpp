// log |det A| for a sparse matrix or a batch of them, and what its derivatives are made of.
#pragma once

#include <memory>
#include <spadix/formats/structure/operand.hpp>
#include <vector>

namespace spadix::detail {

/// The factors of each member, in double and in host memory. It keeps no reference to the values.
/// Its members fence, and throw SolveFailure.
class LogDeterminant {
 public:
  /// `a` is real, square, canonical and not transposed, and its order is not 0. `parts` is 2 for a
  /// real form, so that an error names the complex row. Throws for a member that is not finite, or
  /// is singular up to rounding.
  LogDeterminant(const Context& ctx, const Operand& a, int parts);

  /// One number for each member.
  void write_value(const Context& ctx, const Array& out) const;

  /// (A^-1 G1 A^-1 ... Gk A^-1)^T on A's pattern, on which the G are too. A or any G may have one
  /// member for all. With a FrontFactor and k < 2 that costs a few factorizations, and otherwise
  /// k + 1 solves for each row.
  void write_chain(const Context& ctx, const std::vector<Array>& links, const Array& out) const;

 private:
  class Member;
  std::vector<std::shared_ptr<const Member>> members_;
};

/// For complex entries on `structure`: the positions in the real form of their real parts, of minus
/// their imaginary parts, of those parts, and of the real parts again. It is kept with `structure`.
StructurePtr real_form_positions(const Context& ctx, const StructurePtr& structure);

}  // namespace spadix::detail
