// Conversions within an expression. Csr and Coo are the same there: a support.
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/formats.hpp>

namespace spadix {
namespace detail {
namespace {

Expr asking(const char* op, const Expr& x, Formula::Asks asks, Formula::Lower lower) {
  const auto formula = make_formula(op, shape_of(x), {x}, std::move(lower), Linearity::linear);
  formula->asks = asks;
  formula->asker = op;
  return expr_of(formula);
}

Value on_answer(const Setting& /*setting*/, const Values& in) {
  const Support& support = in.back().support;
  return support ? Value{values_at(in[0], support), support} : in[0];
}

}  // namespace

Expr without_structural_zeros(const char* op, const Expr& x) {
  return asking(op, x, Formula::Asks::bound, on_answer);
}

}  // namespace detail

using namespace detail;

Expr to_dense(const Expr& a) {
  return make_expr(
      "to_dense", shape_of(a), {a},
      [](const Setting&, const Values& in) {
        return Value{dense_term(in[0]), {}};
      },
      Linearity::linear);
}

Expr to_csr(const Expr& a) { return asking("to_csr", a, Formula::Asks::pattern, on_answer); }
Expr to_coo(const Expr& a) { return asking("to_coo", a, Formula::Asks::pattern, on_answer); }

Expr to_hybrid(const Expr& a) {
  const char* op = "to_hybrid";
  return asking(op, a, Formula::Asks::pattern, [op](const Setting& setting, const Values& in) {
    Support rows = in.back().support;
    if (!rows.is_whole_rows() || rows.transposed) {
      rows = {enclosing_rows(setting.ctx, rows, rows.cols())};
      setting.guard(op, "a dense array", rows.structure->row_list->nnz, rows.cols(),
                    static_cast<double>(rows.nnz()));
    }
    return Value{values_at(in[0], rows), rows};
  });
}

}  // namespace spadix
