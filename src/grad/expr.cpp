#include <spadix/error.hpp>
#include <spadix/formats/structure_algebra.hpp>
#include <spadix/grad/formula.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix {
namespace detail {

struct ExprAccess {
  static const auto& formula(const Expr& x) { return x.formula_; }
  static Expr wrap(std::shared_ptr<const Formula> formula) {
    Expr x;
    x.formula_ = std::move(formula);
    return x;
  }
};

namespace {

Expr number(const Term& stored) {
  const auto formula = std::make_shared<Formula>();
  formula->shape = {0, 1, 1};
  formula->stored = stored;
  formula->lower = [stored](const Setting&, const Values&) { return Value{stored, {}}; };
  return ExprAccess::wrap(formula);
}

}  // namespace

Expr leaf(const Operand& operand) {
  const auto formula = std::make_shared<Formula>();
  formula->shape = operand.shape();
  formula->type = operand.values.type;
  formula->stored = term::input(operand.values);
  formula->data = operand.values.data;
  formula->bytes = operand.values.bytes();
  if (operand.support) formula->bytes += operand.support.nnz() * Offset{sizeof(Index)};
  formula->lower = [operand, stored = formula->stored](const Setting& setting, const Values&) {
    check_operands(setting.ctx, "Expr", {{"an operand", operand}});
    if (!operand.support) return Value{stored, {}};
    // Repeats add up here, before anything nonlinear can see them.
    const Mapped canonical = coalesced(setting.ctx, operand.support.structure);
    return Value{term::collect(canonical.map, stored),
                 {canonical.structure, operand.support.transposed}};
  };
  return ExprAccess::wrap(formula);
}

Expr variable(double value) { return number(term::variable(value)); }

const std::shared_ptr<const Formula>& formula_of(const Expr& x) {
  const auto& formula = ExprAccess::formula(x);
  if (!formula) fail("Expr", "the expression is default-constructed or moved from: assign to it");
  return formula;
}

std::optional<ScalarType> common_type(const char* op, const std::vector<Expr>& expressions) {
  const Formula* typed = nullptr;
  for (const Expr& x : expressions) {
    const Formula& formula = *formula_of(x);
    if (!formula.type) continue;
    if (typed != nullptr && typed->type != formula.type) {
      fail(op, "one operand (", to_string(typed->shape), ") holds ", name_of(*typed->type),
           " but another (", to_string(formula.shape), ") holds ", name_of(*formula.type));
    }
    typed = &formula;
  }
  return typed != nullptr ? typed->type : std::nullopt;
}

Expr make_expr(const char* op, const Shape& shape, const std::vector<Expr>& inputs,
               Formula::Lower lower) {
  const auto formula = std::make_shared<Formula>();
  formula->shape = shape;
  formula->type = common_type(op, inputs);
  for (const Expr& input : inputs) formula->inputs.push_back(formula_of(input));
  formula->lower = std::move(lower);
  return ExprAccess::wrap(formula);
}

Value lower(Setting& setting, const Expr& x) {
  const Ordered<Formula> graph({formula_of(x)});
  std::unordered_map<const void*, Offset> leaves;  // a matrix that is used twice counts once
  for (const auto& formula : graph) {
    Offset& bytes = leaves[formula->data];
    bytes = std::max(bytes, formula->bytes);
  }
  for (const auto& [data, bytes] : leaves) setting.input_bytes += static_cast<double>(bytes);

  Values values;
  for (const auto& formula : graph) {
    values.push_back(formula->lower(setting, graph.select(values, formula->inputs)));
  }
  return values.back();
}

int matrix_axis(const char* op, const Expr& a, int axis) {
  const Shape& shape = shape_of(a);
  if (axis < -shape.rank || axis >= shape.rank) {
    fail(op, "the operand is ", to_string(shape), " and has no axis ", axis);
  }
  return axis < 0 ? axis + 2 : axis + 2 - shape.rank;
}

}  // namespace detail

Expr::Expr(double value) : Expr(detail::number(detail::term::constant(value, 1, 1))) {}

int Expr::rank() const { return detail::shape_of(*this).rank; }

std::int64_t Expr::extent(int axis) const {
  const detail::Shape& shape = detail::shape_of(*this);
  return detail::matrix_axis("extent", *this, axis) == 0 ? shape.rows : shape.cols;
}

}  // namespace spadix
