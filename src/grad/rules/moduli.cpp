#include <algorithm>
#include <cstring>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/moduli.hpp>

namespace spadix::detail {
namespace {

constexpr int most_depth = 6;

using FormulaPtr = std::shared_ptr<const Formula>;

/// Whether they are one formula, or a few element-by-element ops that were written twice.
bool are_alike(const Formula& a, const Formula& b, int depth = most_depth) {
  if (&a == &b || (a.literal && a.literal == b.literal)) return true;
  if (depth == 0 || a.rule == nullptr || a.rule != b.rule) return false;
  return std::equal(a.inputs.begin(), a.inputs.end(), b.inputs.begin(), b.inputs.end(),
                    [&](const auto& x, const auto& y) { return are_alike(*x, *y, depth - 1); });
}

bool are_same(const Formula& a, const Formula& b) {
  if (&a == &b) return true;
  const char* first = a.modulus->name;
  const char* second = b.modulus->name;
  return first != nullptr && second != nullptr && std::strcmp(first, second) == 0 &&
         are_alike(*a.inputs[0], *b.inputs[0]);
}

/// The factors in which `x` is linear.
std::size_t factors_of(const Formula& x) { return x.modulus->is_quotient ? 1 : 2; }

void list_moduli(const FormulaPtr& x, std::vector<FormulaPtr>& found) {
  if (!x->modulus) return;
  if (x->modulus->square) return found.push_back(x);
  for (std::size_t k = 0; k < factors_of(*x); ++k) list_moduli(x->inputs[k], found);
}

/// `x` with one of its factors that is `modulus` exchanged, if it has such.
std::optional<Expr> exchanged(const FormulaPtr& x, const Formula& modulus,
                              const Expr& replacement) {
  if (!x->modulus) return std::nullopt;
  if (x->modulus->square) return are_same(*x, modulus) ? std::optional(replacement) : std::nullopt;
  for (std::size_t k = 0; k < factors_of(*x); ++k) {
    if (const auto factor = exchanged(x->inputs[k], modulus, replacement)) {
      const Expr other = expr_of(x->inputs[1 - k]);
      return k == 0 ? x->modulus->scale(*factor, other) : x->modulus->scale(other, *factor);
    }
  }
  return std::nullopt;
}

Expr square_of(const Formula& modulus) {
  return modulus.modulus->square(expr_of(modulus.inputs[0]));
}

}  // namespace

Expr as_modulus(const Expr& x, const Expr& operand, const char* name, UnaryOp square) {
  // The operand must be the first input, also where `x` took several ops to make.
  const auto second = [](const Setting&, const Values& in) { return in[1]; };
  const auto formula =
      formula_of(x)->inputs[0] == formula_of(operand)
          ? std::make_shared<Formula>(*formula_of(x))
          : make_formula(name, shape_of(x), {operand, x}, second, Linearity::own, 0b1);
  formula->is_complex = false;
  formula->modulus = std::make_shared<Modulus>(Modulus{std::move(square), name});
  return expr_of(formula);
}

std::shared_ptr<const Modulus> rearranged_modulus(const Expr& x, const UnaryOp& rearrange) {
  const Modulus* own = formula_of(x)->modulus.get();
  if (own == nullptr || !own->square || own->depth >= most_depth) return nullptr;
  const auto square = [rearrange](const Expr& inner) {
    // A checkpoint may have come between the two since.
    return rearrange(formula_of(inner)->modulus ? square_of(*formula_of(inner))
                                                : spadix::square(inner));
  };
  return std::make_shared<Modulus>(Modulus{square, nullptr, nullptr, false, own->depth + 1});
}

std::shared_ptr<const Modulus> scaled_modulus(const Expr& a, const Expr& b, BinaryOp scale,
                                              bool is_quotient) {
  const auto depth_of = [](const Expr& x) {
    return formula_of(x)->modulus ? formula_of(x)->modulus->depth + 1 : 0;
  };
  const int depth = std::max(depth_of(a), is_quotient ? 0 : depth_of(b));
  if (depth == 0 || depth > most_depth) return nullptr;
  return std::make_shared<Modulus>(Modulus{nullptr, nullptr, scale, is_quotient, depth});
}

Expr smoothed(const Expr& as_written, const Expr& a, const Expr& b, double power) {
  if (!formula_of(b)->modulus) return as_written;
  std::vector<FormulaPtr> moduli;
  list_moduli(formula_of(a), moduli);
  Expr result = as_written;
  for (const FormulaPtr& modulus : moduli) {
    const auto once = exchanged(formula_of(b), *modulus, square_of(*modulus));
    if (!once) continue;
    Expr smooth = *exchanged(formula_of(a), *modulus, *once);
    if (power != 1) smooth = pow(smooth, power);
    // Other factors could take the square out of range, and a power would magnify its rounding.
    if (power == 1 && formula_of(a)->modulus->square && formula_of(b)->modulus->square)
      return smooth;
    result = where(expr_of(modulus), result, smooth);
  }
  return result;
}

}  // namespace spadix::detail
