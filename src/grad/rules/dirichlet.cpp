// Fixing unknowns by symmetric elimination. The eliminated entries stay as stored zeros, so that
// the pattern, and all that a solver keeps with it, does not depend on which unknowns are fixed.
#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/boundary.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/formats/structure/validation.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/shapes.hpp>
#include <spadix/grad/rules/sums.hpp>
#include <spadix/grad/rules/systems.hpp>

namespace spadix::detail {
namespace {

void check_dirichlet(const char* op, const Shape& a, const Shape& b, const Shape& rows,
                     const Shape& values) {
  if (a.rank != 2 || a.rows != a.cols || b.rank == 0 || (b.rank == 1 ? b.cols : b.rows) != a.rows) {
    fail(op, "A is ", to_string(a), " and b is ", to_string(b),
         ", but A must be square and b have as many rows");
  }
  check_sparse_extents(op, b.rows, b.cols);
  if (rows.rank != 1) fail(op, "the rows are ", to_string(rows), " but must be a vector");
  const Shape vector{1, 1, rows.cols};
  const Shape matrix{2, rows.cols, b.rank == 1 ? 1 : b.cols};
  if (values.rank == 0 || values == vector || values == matrix) return;
  fail(op, "the values are ", to_string(values), ", but for ", rows.cols,
       " fixed rows must be a scalar, ", to_string(vector), " or ", to_string(matrix),
       ". From values for all the unknowns, take_rows(values, rows) picks them");
}

Term unless_zero(const Term& x, const Term& fallback) {
  return term::add(x, term::keep_unless(fallback, x));
}

/// The diagonal of the fixed rows, as 1 x count. It has the matrix's scale and sign, or else a
/// solver's tolerance would mean something different in these rows.
Term fixed_diagonal(const Context& ctx, const Value& edge, const Boundary& boundary) {
  const Selection rows = selected_rows(ctx, edge.support, boundary.rows);
  const Term sizes = term::transpose(
      term::sum_entries(rows.to, term::abs(gathered(ctx, edge, rows.from)), {false, true}));
  return unless_zero(values_at(edge, {boundary.diagonal}),
                     unless_zero(sizes, term::filled_like(sizes, 1)));
}

/// The rows of `listed`, in the order of the boundary.
Term fixed_values(const Term& listed, const Boundary& boundary) {
  if (!boundary.last) return listed;
  const auto map = std::make_shared<EntryMap>(*boundary.last);
  map->width = listed->cols;
  const Term flat = term::reshape(listed, 1, listed->rows * listed->cols);
  return term::reshape(term::collect(map, flat), map->targets, listed->cols);
}

Value fixed_matrix(const Value& a, const Support& edge, const Value& diagonal) {
  const Term ones = term::constant(1, a.term->scalar, 1, edge.nnz());
  const Term rest = term::keep_unless(a.term, term::moved(edge, ones, a.support));
  return {term::add(rest, values_at(diagonal, a.support)), a.support};
}

Term fixed_right_hand_side(const Context& ctx, const Term& b, const Value& edge,
                           const Boundary& boundary, const Term& diagonal, const Term& values) {
  const Support rows{enclosing_rows(ctx, {boundary.rows}, b->cols)};
  const auto placed = [&](const Term& x) {
    return term::densify(rows, term::reshape(x, 1, rows.nnz()));
  };
  const Term rest = term::subtract(b, term::spmm(edge.support, edge.term, placed(values)));
  const Term scales = term::broadcast(term::transpose(diagonal), values->rows, values->cols);
  return term::add(term::keep_unless(rest, placed(term::filled_like(values, 1))),
                   placed(term::multiply(scales, values)));
}

}  // namespace

std::pair<Expr, Expr> dirichlet_exprs(const Expr& a, const Expr& b, const IndexView& rows,
                                      const Expr& values) {
  const char* op = "dirichlet";
  check_dirichlet(op, shape_of(a), shape_of(b), rows.shape, shape_of(values));
  const Offset n = shape_of(a).rows;
  const Offset count = rows.shape.cols;
  const auto lower = [=](const Setting& setting, const Values& in) {
    const Context& ctx = setting.ctx;
    setting.guard(op, "a dense array", n, in[1].cols(),
                  static_cast<double>(n) * static_cast<double>(in[1].cols()));
    const StructurePtr list = setting.patterns->indexed(
        ctx, op, {"fixed rows", {n, count}}, rows,
        [&](const StructurePtr& last) {
          return validated_list(ctx, op, rows.integers, n, "rows", last);
        },
        [](const StructurePtr& validated) { return validated; });
    const Boundary boundary = boundary_of(ctx, list);

    const Value given = all_stored(setting, op, in[0]);
    const Support all = with_diagonal(ctx, given.support);
    const Support touched = entries_on(ctx, all, boundary);
    const Value edge{values_at(given, touched), touched};
    const Term diagonal = fixed_diagonal(ctx, edge, boundary);
    const Term rhs = dense_term(in[1]);
    const Term fixed = fixed_values(term::broadcast(dense_term(in[2]), count, rhs->cols), boundary);
    return bundle(
        {fixed_matrix({values_at(given, all), all}, touched, {diagonal, boundary.diagonal}),
         {fixed_right_hand_side(ctx, rhs, edge, boundary, diagonal, fixed), {}}});
  };
  const Expr columns = with_rank(op, b, 2, "b");
  const auto formula =
      make_formula(op, shape_of(a), {a, columns, with_rank(op, values, 2, "the values")}, lower);
  formula->data = rows.integers.data;
  formula->bytes = count * rows.integers.bytes;
  const Expr both = expr_of(formula);
  return {part_of(both, 0, shape_of(a)),
          with_rank(op, part_of(both, 1, shape_of(columns)), b.rank(), "b")};
}

}  // namespace spadix::detail
