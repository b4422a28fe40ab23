// `abs` and `norm` have a kink at 0, where their slope counts as 0. Their even powers are smooth
// there, but the chain rule would give them no curvature. So a product of a modulus with itself is
// built from the modulus' square, which has no root in it.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

using UnaryOp = std::function<Expr(const Expr&)>;
using BinaryOp = Expr (*)(const Expr&, const Expr&);

/// A formula's part in this. It holds no Expr, so that long chains are still freed in a loop.
struct Modulus {
  /// For a modulus itself: its square, from its first input.
  UnaryOp square;
  /// Tells the moduli of one operand apart. Null if only the formula itself counts as the same.
  const char* name = nullptr;
  /// For a multiple of one: the product or quotient of the inputs.
  BinaryOp scale = nullptr;
  bool is_quotient = false;
  /// How many formulas lie between this one and an `abs` or a `norm`, which is limited.
  int depth = 0;
};

/// |x|^2, with a slope of 0 at 0 even if its cotangent has overflowed.
Expr square_of_modulus(const Expr& x);

/// `x`, which is a new expression of the one operand, as a modulus.
Expr as_modulus(const Expr& x, const Expr& operand, const char* name, UnaryOp square);

/// For the formula of rearrange(x). Null unless `x` is a modulus.
std::shared_ptr<const Modulus> rearranged_modulus(const Expr& x, const UnaryOp& rearrange);

/// For the formula of scale(a, b). Null unless that is a multiple of a modulus.
std::shared_ptr<const Modulus> scaled_modulus(const Expr& a, const Expr& b, BinaryOp scale,
                                              bool is_quotient);

/// `as_written`, which is (a b)^power. If a and b are multiples of one modulus, it has the right
/// curvature where that is 0.
Expr smoothed(const Expr& as_written, const Expr& a, const Expr& b, double power = 1);

}  // namespace spadix::detail
