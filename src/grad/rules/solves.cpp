// One rule serves every solver: for x = A^-1 b, db = A^-T dx and dA = -db x^T on A's support.
#include <cmath>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/solve.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/solvers/krylov.hpp>
#include <spadix/ops/solvers/triangular.hpp>

namespace spadix {

using namespace detail;

namespace {

/// Sets x = a^-1 b. With `is_adjoint`, `a` is the transpose of the matrix that the user gave.
using Inverse = std::function<void(const Context&, const Operand& a, bool is_adjoint,
                                   const Array& b, const Array& x)>;
using InversePtr = std::shared_ptr<const Inverse>;

struct Solve final : SupportOp {
  Solve(const Support& support, InversePtr its_inverse, bool adjoint_solve)
      : SupportOp(support), inverse(std::move(its_inverse)), is_adjoint(adjoint_solve) {}
  const char* name() const override { return "solve"; }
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

/// `used` picks the entries of the matrix that count.
Expr solve_expr(const char* op, const Expr& a, const Expr& b, Inverse inverse,
                const std::function<Support(const Context&, const Support&)>& used = nullptr) {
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

void check_finite(const Context& ctx, const char* op, const char* name, const Array& array) {
  if (!std::isfinite(largest_magnitude(ctx, array))) fail(op, name, " holds NaN or infinity");
}

const char* solve_name(bool is_adjoint) { return is_adjoint ? "solve_adjoint" : "solve"; }

}  // namespace

Expr solve_triangular(const Expr& a, const Expr& b, Triangle triangle, Diagonal diagonal) {
  const char* op = "solve_triangular";
  const bool lower = triangle == Triangle::lower;
  const auto inverse = [=](const Context& ctx, const Operand& given, bool is_adjoint,
                           const Array& rhs, const Array& x) {
    const Operand matrix = in_row_order(ctx, given);
    if (diagonal == Diagonal::stored) {
      if (const Offset row = first_bad_pivot(ctx, matrix); row < matrix.rows()) {
        fail(op, "zero pivot: the diagonal entry of row ", row, " is absent, zero or NaN");
      }
    }
    const Array result = scratch_array(ctx, "spadix::solve::solution", x.type, x.rows, x.cols);
    solve_triangle(ctx, matrix, lower != is_adjoint ? Triangle::lower : Triangle::upper, diagonal,
                   rhs, result);
    check_finite(ctx, op, is_adjoint ? "the adjoint solution" : "the solution", result);
    copy(ctx, result, x);
  };
  return solve_expr(op, a, b, inverse, [=](const Context& ctx, const Support& all) {
    const Offset gap = diagonal == Diagonal::unit ? 1 : 0;
    return lower ? band_of(ctx, all, -max_extent, -gap) : band_of(ctx, all, gap, max_extent);
  });
}

Expr solve(const Expr& a, const Expr& b, const SolveOptions& options) {
  check_solve_options("solve", options);
  return solve_expr("solve", a, b,
                    [options](const Context& ctx, const Operand& matrix, bool is_adjoint,
                              const Array& rhs, const Array& x) {
                      solve_iteratively(ctx, solve_name(is_adjoint), matrix, rhs, x, options);
                    });
}

Expr detail::solve_with(const Expr& a, const Expr& b, ScalarType type, Access access,
                        double tolerance, SolveCallback callback) {
  if (!(tolerance >= 0)) fail("solve", "the solver's tolerance is ", tolerance, ", below 0");
  return solve_expr(
      "solve", a, b,
      [=, callback = std::move(callback)](const Context& ctx, const Operand& matrix,
                                          bool is_adjoint, const Array& rhs, const Array& x) {
        if (type != x.type)
          fail("solve", "the operands hold ", name_of(x.type), " but the solver takes ",
               name_of(type));
        if (!ctx.can_access(access))
          fail("solve", "the execution space cannot reach the solver's memory space");
        check_finite(ctx, solve_name(is_adjoint), "the matrix", matrix.values);
        check_finite(ctx, solve_name(is_adjoint), "the right-hand side", rhs);
        const Array result = scratch_array(ctx, "spadix::solve::solution", type, x.rows, x.cols);
        fill(ctx, result, 0);
        const bool transposed = matrix.support.transposed;
        callback(ctx, in_row_order(ctx, transposed ? matrix.transposed() : matrix), transposed,
                 contiguous(ctx, rhs), result);
        check_solution(ctx, solve_name(is_adjoint), matrix, rhs, result, tolerance);
        copy(ctx, result, x);
      });
}

}  // namespace spadix
