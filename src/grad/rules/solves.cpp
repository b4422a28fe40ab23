#include <spadix/error.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/solves.hpp>

namespace spadix::detail {
namespace {

using MethodPtr = std::shared_ptr<const SolveMethod>;

/// Its inputs are the matrix's values, b, perhaps a guess, and the set-up if the method has one.
struct Solve final : SupportOp {
  Solve(const Support& support, MethodPtr its_method, bool adjoint_solve)
      : SupportOp(support), method(std::move(its_method)), is_adjoint(adjoint_solve) {}
  const char* name() const override { return "solve"; }
  bool calls_user() const override { return true; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    if (out.size() == 0) return;
    const bool has_guess = in.size() > (method->key ? 3U : 2U);
    method->inverse(ctx,
                    {Operand{support(), in[0]}, is_adjoint, in[1],
                     has_guess ? std::optional(in[2]) : std::nullopt,
                     method->key ? &slot_in(in.back()) : nullptr},
                    out);
  }
  bool has_derivative(std::size_t input) const override { return input < 2; }
  Term prepared(const Term& self, const Term& g) const override {
    Terms inputs{self->inputs[0], g};
    if (method->key) inputs.push_back(self->inputs.back());
    return make_term<Solve>(std::move(inputs), g->rows, g->cols, support().flipped(), method,
                            !is_adjoint);
  }
  Term adjoint(const Term& self, const Term& db, std::size_t input) const override {
    return input == 1 ? db : term::sddmm(support(), term::scale(db, -1), self);
  }

  MethodPtr method;
  bool is_adjoint;
};

}  // namespace

Expr solve_expr(const char* op, const Expr& a, const Expr& b, const Expr* guess,
                std::function<SolveMethod()> method) {
  const Shape& matrix = shape_of(a);
  const Shape shape = shape_of(b);
  const bool is_vector = shape.rank == 1;
  if (matrix.rank != 2 || matrix.rows != matrix.cols || shape.rank == 0 ||
      (is_vector ? shape.cols : shape.rows) != matrix.rows) {
    fail(op, "A is ", to_string(matrix), " and b is ", to_string(shape),
         ", but A must be square and b have as many rows");
  }
  Exprs operands{a, b};
  if (guess != nullptr) {
    if (shape_of(*guess) != shape) {
      fail(op, "the guess is ", to_string(shape_of(*guess)), " and b is ", to_string(shape),
           ", but they must have one shape");
    }
    operands.push_back(*guess);
  }
  const auto lower = [=, make = std::move(method)](const Setting& setting, const Values& in) {
    const auto own = std::make_shared<const SolveMethod>(make());
    const Value all = all_stored(setting, op, in[0]);
    const Support support = own->used ? own->used(setting.ctx, all.support) : all.support;
    Terms inputs{values_at(all, support)};
    for (std::size_t k = 1; k < in.size(); ++k)
      inputs.push_back(is_vector ? term::transpose(dense_term(in[k])) : dense_term(in[k]));
    const Term rhs = inputs[1];
    if (own->key) inputs.push_back(term::set_up(rhs->scalar, *own->key, own->report, own->edition));
    const Term x = make_term<Solve>(std::move(inputs), rhs->rows, rhs->cols, support, own, false);
    return Value{is_vector ? term::transpose(x) : x, {}};
  };
  return make_expr(op, shape, operands, lower);
}

}  // namespace spadix::detail
