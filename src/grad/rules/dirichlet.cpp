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
#include <spadix/grad/rules/parts.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/shapes.hpp>
#include <spadix/grad/rules/sums.hpp>
#include <spadix/grad/rules/systems.hpp>

namespace spadix::detail {
namespace {

void check_dirichlet(const char* op, const Shape& a, const Shape& b, const Shape& rows,
                     const Shape& values) {
  if (a.rank < 2 || a.rows != a.cols || b.rank == 0 || (b.rank == 1 ? b.cols : b.rows) != a.rows) {
    fail(op, "A is ", to_string(a), " and b is ", to_string(b),
         ", but A must be square and b have as many rows");
  }
  check_sparse_extents(op, b.rows, b.cols);
  if (rows.rank != 1) fail(op, "the rows are ", to_string(rows), " but must be a vector");
  const Shape vector{1, 1, rows.cols};
  const Shape matrix{2, rows.cols, b.rank == 1 ? 1 : b.cols};
  if (values.rank == 0 || values == vector || values.member() == matrix) return;
  fail(op, "the values are ", to_string(values), ", but for ", rows.cols,
       " fixed rows must be a scalar, ", to_string(vector), " or ", to_string(matrix),
       ". From values for all the unknowns, take_rows(values, rows) picks them");
}

Term unless_zero(const Term& x, const Term& fallback) {
  return term::add(x, term::keep_unless(fallback, x));
}

/// The real part alone, or both parts.
Terms parts_or_real(const Value& x, const std::function<Term(const Value&)>& term_of) {
  Terms terms{term_of(part(x, 0))};
  if (x.imag) terms.push_back(term_of(part(x, 1)));
  return terms;
}

Value value_of_parts(const Terms& parts, const Support& support) {
  return {parts[0], support, nullptr, nullptr, parts.size() > 1 ? parts[1] : nullptr};
}

Term size_of_parts(const Terms& parts) {
  const Term re = term::abs(parts[0]);
  return parts.size() > 1 ? term::add(re, term::abs(parts[1])) : re;
}

/// One part of the product of two values that are given by their parts, or null if it is zero.
Term part_of_product(const Terms& a, const Terms& b, std::size_t index,
                     const std::function<Term(const Term&, const Term&)>& product) {
  Term total;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const std::size_t k = (index + i) % 2;
    if (k >= b.size()) continue;
    const Term own = product(a[i], b[k]);
    total = !total ? own : i + k == 2 ? term::subtract(total, own) : term::add(total, own);
  }
  return total;
}

/// The diagonal of the fixed rows, as 1 x count. It has the matrix's scale and sign, or else a
/// solver's tolerance would mean something different in these rows.
Terms fixed_diagonal(const Context& ctx, const Value& edge, const Boundary& boundary) {
  const Selection rows = selected_rows(ctx, edge.support, boundary.rows);
  const Terms entries =
      parts_or_real(edge, [&](const Value& x) { return gathered(ctx, x, rows.from); });
  const Term sizes =
      term::transpose(term::sum_entries(rows.to, size_of_parts(entries), {false, true}));
  Terms diagonal =
      parts_or_real(edge, [&](const Value& x) { return values_at(x, {boundary.diagonal}); });
  const Term fallback = unless_zero(sizes, term::filled_like(sizes, 1));
  diagonal[0] =
      unless_zero(diagonal[0], edge.imag ? term::keep_unless(fallback, diagonal[1]) : fallback);
  return diagonal;
}

/// The rows of `listed`, in the order of the boundary.
Term fixed_values(const Term& listed, const Boundary& boundary) {
  if (!boundary.last) return listed;
  const auto map = std::make_shared<EntryMap>(*boundary.last);
  map->width = listed->cols;
  const Term flat = term::reshape(listed, 1, listed->rows * listed->cols);
  return term::reshape(term::collect(map, flat), map->targets, listed->cols);
}

Term fixed_matrix(const Value& a, const Support& edge, const Value& diagonal) {
  const Term ones = term::constant(1, a.term->scalar, 1, edge.nnz());
  const Term rest = term::keep_unless(a.term, term::moved(edge, ones, a.support));
  return term::add(rest, values_at(diagonal, a.support));
}

/// One part of it, given that of b.
Term fixed_right_hand_side(const Context& ctx, const Term& b, std::size_t index, const Value& edge,
                           const Boundary& boundary, const Terms& diagonal, const Terms& values) {
  const Support rows{enclosing_rows(ctx, {boundary.rows}, b->cols)};
  const auto placed = [&](const Term& x) {
    return term::densify(rows, term::reshape(x, 1, rows.nnz()));
  };
  const Term moved = part_of_product(
      terms_of({edge}), values, index,
      [&](const Term& a, const Term& x) { return term::spmm(edge.support, a, placed(x)); });
  const Term own = part_of_product(diagonal, values, index, [](const Term& d, const Term& x) {
    return term::multiply(term::broadcast(term::transpose(d), x->rows, x->cols), x);
  });
  const Term rest = term::keep_unless(moved ? term::subtract(b, moved) : b,
                                      placed(term::filled_like(values[0], 1)));
  return own ? term::add(rest, placed(own)) : rest;
}

}  // namespace

std::pair<Expr, Expr> dirichlet_exprs(const Expr& a, const Expr& b, const IndexView& rows,
                                      const Expr& values) {
  const char* op = "dirichlet";
  check_dirichlet(op, shape_of(a), shape_of(b), rows.shape, shape_of(values));
  const Offset n = shape_of(a).rows;
  const Offset count = rows.shape.cols;
  const bool has_parts = is_complex(a) || is_complex(b) || is_complex(values);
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

    const Support stored = all_stored(setting, op, part(in[0], 0)).support;
    const Value given = value_of_parts(
        parts_or_real(in[0], [&](const Value& x) { return all_stored(setting, op, x).term; }),
        stored);
    const Support all = with_diagonal(ctx, stored);
    const Support touched = entries_on(ctx, all, boundary);
    const Value edge = value_of_parts(
        parts_or_real(given, [&](const Value& x) { return values_at(x, touched); }), touched);
    const Terms diagonal = fixed_diagonal(ctx, edge, boundary);
    const Terms fixed = parts_or_real(in[2], [&](const Value& x) {
      return fixed_values(term::broadcast(dense_term(x), count, in[1].cols()), boundary);
    });
    Terms matrix(diagonal.size());
    for (std::size_t k = 0; k < matrix.size(); ++k) {
      matrix[k] = fixed_matrix({values_at(part(given, static_cast<int>(k)), all), all}, touched,
                               {diagonal[k], boundary.diagonal});
    }
    Terms sides(has_parts ? 2 : 1);
    for (std::size_t k = 0; k < sides.size(); ++k) {
      sides[k] = fixed_right_hand_side(ctx, dense_term(part(in[1], static_cast<int>(k))), k, edge,
                                       boundary, diagonal, fixed);
    }
    return bundle({value_of_parts(matrix, all), value_of_parts(sides, {})});
  };
  const auto as_columns = [op](const Expr& x, const char* what) {
    return x.rank() == 3 ? x : with_rank(op, x, 2, what);
  };
  const Exprs operands{a, as_columns(b, "b"), as_columns(values, "the values")};
  const Shape shape = batched(op, shape_of(operands[1]).member(), operands);
  const auto formula = make_formula(op, shape_of(a), operands, lower, Linearity::own);
  formula->data = rows.integers.data;
  formula->bytes = count * rows.integers.bytes;
  const Expr both = expr_of(formula);
  const Expr columns = part_of(both, 1, shape, has_parts);
  // As the rows of a matrix, a batch of vectors would not be one to `solve`.
  return {part_of(both, 0, shape_of(a), is_complex(a)),
          shape.rank == 3 ? columns : with_rank(op, columns, b.rank(), "b")};
}

}  // namespace spadix::detail
