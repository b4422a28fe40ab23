#include <spadix/error.hpp>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/maps_columns.hpp>
#include <spadix/grad/rules/pairs.hpp>
#include <spadix/grad/rules/parts.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/rules/solves.hpp>
#include <spadix/ops/solvers/failures.hpp>
#include <spadix/ops/solvers/real_form.hpp>

namespace spadix::detail {
namespace {

/// What a solve and all its derivatives share.
struct SolveForm {
  SolveMethod method;
  /// Whether the matrix is. Its values are then paired, and the vectors in real form.
  bool is_complex;
  SideLayout sides;
};

/// Vectors in real form with the two parts of a row side by side.
Term parts_abreast(const Term& pairs) {
  return term::reshape(pairs, pairs->rows / 2, 2 * pairs->cols);
}

/// Its inputs are the matrix's values, b, perhaps a guess, and the set-up if the method has one.
struct Solve final : SupportOp, MapsColumns {
  Solve(const Support& support, std::shared_ptr<const SolveForm> its_form, bool adjoint_solve)
      : SupportOp(support), form(std::move(its_form)), is_adjoint(adjoint_solve) {}
  const char* name() const override { return "solve"; }
  bool calls_user() const override { return true; }
  bool takes_batch() const override { return true; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    if (out.size() == 0) return;
    const SolveMethod& method = form->method;
    const bool has_guess = in.size() > (method.key ? 3U : 2U);
    SolveCall call{Operand{support(), in[0]}, is_adjoint, in[1],
                   has_guess ? std::optional(in[2]) : std::nullopt,
                   method.key ? &slot_in(in.back()) : nullptr};
    if constexpr (has_complex) {
      if (form->is_complex) call.a.values = as_complex_values(ctx, in[0]);
    }
    with_callers_sides(form->sides, [&] { method.inverse(ctx, call, out); });
  }
  bool has_derivative(std::size_t input) const override { return input < 2; }
  void tell_reach(const Node& /*self*/, std::size_t input, Reach& reach) const override {
    if (input == 1) reach.along({true, false});  // each column of b alone
  }
  Term prepared(const Term& self, const Term& g) const override {
    Terms inputs{self->inputs[0], g};
    if (form->method.key) inputs.push_back(self->inputs.back());
    return make_term<Solve>(std::move(inputs), g->rows, g->cols, support().flipped(), form,
                            !is_adjoint);
  }
  Term adjoint(const Term& self, const Term& db, std::size_t input) const override {
    if (input == 1) return db;
    const Term minus = term::scale(db, -1);
    if (!form->is_complex) return term::sddmm(support(), minus, self);
    // -db x^H, or its conjugate if the values were conjugated.
    const double sign = support().transposed ? -1 : 1;
    const Term turned = term::paired_rows(term::scale(term::unpaired_rows(self, 1), -sign),
                                          term::scale(term::unpaired_rows(self, 0), sign));
    const Term left = parts_abreast(minus);
    const Term re = term::sddmm(support(), left, parts_abreast(self));
    return term::paired_values(re, term::sddmm(support(), left, parts_abreast(turned)));
  }

  std::shared_ptr<const SolveForm> form;
  bool is_adjoint;
};

/// Between the caller's vectors and the columns that a solve takes. A real matrix takes the parts
/// of complex ones as more columns, and a single matrix so takes the members of a batch.
struct Sides {
  bool is_vector;
  bool is_complex;
  /// A^-T b is the conjugate of A^-H conj(b), which shares A's set-up.
  bool conjugates;
  SideLayout layout;

  Term signed_part(const Term& im) const { return conjugates ? term::scale(im, -1) : im; }
  Term upright(const Term& x) const { return is_vector ? term::transpose(x) : x; }

  Term columns_of(const Value& b) const {
    Term x = upright(dense_term(part(b, 0)));
    if (is_complex) {
      const Term im = b.imag ? upright(dense_term(part(b, 1))) : term::filled_like(x, 0);
      x = term::paired_rows(x, signed_part(im));
    }
    if (layout.parts > 1) x = parts_abreast(x);
    if (layout.members == 1) return x;
    return term::regroup(term::exchange(repeated(x, layout.members)), 1, x->rows,
                         layout.members * x->cols);
  }

  Value value_of(Term x) const {
    if (layout.members != 1)
      x = term::exchange(term::regroup(x, x->rows, layout.members, layout.parts * layout.count));
    if (layout.parts > 1) x = term::reshape(x, 2 * x->rows, layout.count);
    if (!is_complex) return {upright(x), {}};
    const Term re = upright(term::unpaired_rows(x, 0));
    return {re, {}, nullptr, nullptr, upright(signed_part(term::unpaired_rows(x, 1)))};
  }
};

/// The guess, with the batch that it may have as a third axis.
Expr checked_guess(const char* op, const Expr& guess, const Shape& b, const Shape& all) {
  const Shape& given = shape_of(guess);
  const Shape result = all.rank == 3 && b.rank == 1 ? Shape{2, all.members, all.cols} : all;
  if (given == b) return guess;
  if (given == result) return reshaped(guess, all);
  fail(op, "the guess is ", to_string(given), " and b is ", to_string(b),
       ", but they must have one shape",
       result == b ? "" : join(", unless the guess has the solution's, ", to_string(result)));
}

}  // namespace

Expr solve_expr(const char* op, const Expr& a, const Expr& b, const Expr* guess,
                std::function<SolveMethod()> method) {
  const Shape& matrix = shape_of(a);
  const Shape shape = shape_of(b);
  const bool is_vector = shape.rank == 1;
  if (matrix.rank < 2 || matrix.rows != matrix.cols || shape.rank == 0 ||
      (is_vector ? shape.cols : shape.rows) != matrix.rows) {
    const bool may_list_members = matrix.rank == 3 && matrix.rows == matrix.cols &&
                                  shape == Shape{2, matrix.members, matrix.rows};
    fail(op, "A is ", to_string(matrix), " and b is ", to_string(shape),
         ", but A must be square and b have as many rows",
         may_list_members ? join(". For a vector in each member, write reshape(b, {", shape.rows,
                                 ", ", shape.cols, ", 1})")
                          : "");
  }
  const Shape all = batched(op, shape.member(), {a, b});
  const bool has_parts = is_complex(a) || is_complex(b);
  Exprs operands{a, b};
  if (guess != nullptr) {
    operands.push_back(checked_guess(op, *guess, shape, all));
    if (is_complex(*guess) && !has_parts)
      fail(op, "the guess is complex, but A and b are real: take real() of it");
  }
  const SideLayout layout{is_vector ? 1 : shape.cols, has_parts && !is_complex(a) ? 2 : 1,
                          matrix.members == 1 ? all.members : 1};
  const auto lower = [=, make = std::move(method)](const Setting& setting, const Values& in) {
    const auto form =
        std::make_shared<const SolveForm>(SolveForm{make(), in[0].imag != nullptr, layout});
    const SolveMethod& own = form->method;
    const Value re = all_stored(setting, op, part(in[0], 0));
    const Support support = own.used ? own.used(setting.ctx, re.support) : re.support;
    Terms inputs{values_at(re, support)};
    if (form->is_complex) {
      inputs[0] = term::paired_values(inputs[0],
                                      values_at(all_stored(setting, op, part(in[0], 1)), support));
    }
    inputs[0] = repeated(inputs[0], in[0].term->members);
    const Sides sides{is_vector, has_parts, form->is_complex && support.transposed, layout};
    for (std::size_t k = 1; k < in.size(); ++k) inputs.push_back(sides.columns_of(in[k]));
    const Term rhs = inputs[1];
    if (own.key) inputs.push_back(term::set_up(rhs->scalar, *own.key, own.report, own.edition));
    return sides.value_of(
        make_term<Solve>(std::move(inputs), rhs->rows, rhs->cols, support, form, false));
  };
  return folded(make_expr(op, all, operands, lower, Linearity::own), shape.member().rank);
}

}  // namespace spadix::detail
