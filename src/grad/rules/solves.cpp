#include <spadix/error.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/solves.hpp>

namespace spadix::detail {
namespace {

using InversePtr = std::shared_ptr<const Inverse>;

struct Solve final : SupportOp {
  Solve(const Support& support, InversePtr its_inverse, bool adjoint_solve)
      : SupportOp(support), inverse(std::move(its_inverse)), is_adjoint(adjoint_solve) {}
  const char* name() const override { return "solve"; }
  bool calls_user() const override { return true; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    if (out.size() > 0) (*inverse)(ctx, {support(), in[0]}, is_adjoint, in[1], out);
  }
  Term prepared(const Term& self, const Term& g) const override {
    return make_term<Solve>({self->inputs[0], g}, g->rows, g->cols, support().flipped(), inverse,
                            !is_adjoint);
  }
  Term adjoint(const Term& self, const Term& db, std::size_t input) const override {
    return input == 1 ? db : term::sddmm(support(), term::scale(db, -1), self);
  }

  InversePtr inverse;
  bool is_adjoint;
};

}  // namespace

Expr solve_expr(const char* op, const Expr& a, const Expr& b, Inverse inverse,
                const std::function<Support(const Context&, const Support&)>& used) {
  const Shape& matrix = shape_of(a);
  const Shape shape = shape_of(b);
  const bool is_vector = shape.rank == 1;
  if (matrix.rank != 2 || matrix.rows != matrix.cols || shape.rank == 0 ||
      (is_vector ? shape.cols : shape.rows) != matrix.rows) {
    fail(op, "A is ", to_string(matrix), " and b is ", to_string(shape),
         ", but A must be square and b have as many rows");
  }
  const auto shared = std::make_shared<const Inverse>(std::move(inverse));
  return make_expr(op, shape, {a, b}, [=](const Setting& setting, const Values& in) {
    const Value all = all_stored(setting, op, in[0]);
    const Support support = used ? used(setting.ctx, all.support) : all.support;
    const Term rhs = is_vector ? term::transpose(dense_term(in[1])) : dense_term(in[1]);
    const Term x = make_term<Solve>({values_at(all, support), rhs}, rhs->rows, rhs->cols, support,
                                    shared, false);
    return Value{is_vector ? term::transpose(x) : x, {}};
  });
}

}  // namespace spadix::detail
