// Indices become a structure, so each of these ops is a restriction or its adjoint, or reads a
// stored table directly. Only what is selected is computed, and cotangents stay on those positions.
#include <spadix/error.hpp>
#include <spadix/formats/structure/lookups.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/formats/structure/validation.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/indexing.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/lookups.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/rules/shapes.hpp>
#include <spadix/grad/rules/sparse_products.hpp>
#include <spadix/grad/rules/stored.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix {

using namespace detail;

namespace {

void check_vector(const char* op, const char* name, const IndexView& indices) {
  if (indices.shape.rank == 1) return;
  fail(op, "the ", name, " are ", to_string(indices.shape), " but must be a vector");
}

void check_matrix(const char* op, const Shape& shape) {
  if (shape.rank < 2) fail(op, "the operand is ", to_string(shape), " but must be a matrix");
  check_sparse_extents(op, shape.rows, shape.cols);
}

Expr rows_expr(const char* op, const Expr& a, const IndexView& indices) {
  const Shape from = shape_of(a);
  check_matrix(op, from);
  check_vector(op, "indices", indices);
  const Offset count = indices.shape.cols;
  const auto lower = [=](const Setting& setting, const Values& in) {
    const Context& ctx = setting.ctx;
    const StructurePtr rows = setting.patterns->indexed(
        ctx, op, {"rows", {from.rows, from.cols, count}}, indices,
        [&](const StructurePtr& last) {
          return validated_list(ctx, op, indices.integers, from.rows, "rows", last);
        },
        [&](const StructurePtr& list) { return Structure::whole_rows(ctx, list, from.cols); });
    return rows_of(setting, in[0], rows);
  };
  return indexed_expr(op, {from.rank, count, from.cols, from.members}, {a}, indices, lower);
}

/// A row of `a`, or an element if it is a vector, in place of each of a table of indices.
Expr rows_in_shape(const char* op, const Expr& a, const IndexView& indices) {
  const Shape& from = shape_of(a);
  const Shape& given = indices.shape;
  if (from.rank == 0) check_matrix(op, from);
  if (from.rank + given.rank > 4) {
    fail(op, "the operand is ", to_string(from), " and the indices are ", to_string(given),
         ", but a result has at most three axes: list the indices in a vector");
  }
  IndexView list = indices;
  list.shape = {1, 1, indices.integers.count};
  const Shape shape = from.rank == 1 ? given : Shape{3, given.cols, from.cols, given.rows};
  const auto lower = [op, shape](const Setting&, const Values& in) {
    if (in[0].support) {
      fail(op, "the table is sparse, but the members of a batch have one pattern: list the ",
           "indices in a vector, or write to_dense() of the table");
    }
    return Value{term::regroup(in[0].term, shape.members, shape.rows, shape.cols), {}};
  };
  return make_expr(op, shape, {rows_expr(op, with_rank(op, a, 2, "the operand"), list)}, lower,
                   Linearity::linear);
}

/// The bags x count matrix that has each weight in the row of its bag.
Expr bags_expr(const char* op, const IndexView& offsets, Offset count, const Expr& weights) {
  check_vector(op, "offsets", offsets);
  const Offset bags = offsets.shape.cols - 1;
  if (bags < 0) fail(op, "there are no offsets, but there must be one more than bags");
  const Shape& given = shape_of(weights);
  if (given.rank != 0 && (given.cols != count || (given.rank == 3 && given.rows != 1))) {
    fail(op, "the weights are ", to_string(given), " but must be a scalar or a vector of ", count,
         ", or for a batch members x ", count);
  }
  const Expr rows = given.rank == 2 ? reshaped(weights, {3, 1, count, given.rows}) : weights;
  const auto lower = [=](const Setting& setting, const Values& in) {
    const StructurePtr structure = setting.patterns->indexed(
        setting.ctx, op, {"bags", {bags, count}}, offsets,
        [&](const StructurePtr& last) {
          return validated_bags(setting.ctx, op, offsets.integers, count, last);
        },
        [](const StructurePtr& validated) { return validated; });
    return Value{term::broadcast(dense_term(in[0]), 1, count), {structure}};
  };
  return indexed_expr(op, batched(op, {2, bags, count}, {rows}), {rows}, offsets, lower);
}

/// The matrix that has (k, indices[k]) for each index that is not the ignored one.
StructurePtr kept_indices(const Setting& setting, const char* op, const IndexView& indices,
                          Offset bound, const char* unit) {
  const Context& ctx = setting.ctx;
  return setting.patterns->indexed(
      ctx, op, {"kept", {bound, indices.integers.count}}, indices,
      [&](const StructurePtr& last) {
        return validated_list(ctx, op, indices.integers, bound, unit, last);
      },
      [&](const StructurePtr& list) { return without_ignored(ctx, *list); });
}

Expr padded_bags(const char* op, const Expr& table, const IndexView& indices,
                 const IndexView& offsets, Reduce reduce, const Expr& weights) {
  const Shape from = shape_of(table);
  check_matrix(op, from);
  check_vector(op, "indices", indices);
  const Expr bags = bags_expr(op, offsets, indices.shape.cols, weights);
  const auto lower = [=](const Setting& setting, const Values& in) {
    const KeptBags kept =
        kept_bags(setting.ctx, in[1].support.structure,
                  kept_indices(setting, op, indices, from.rows, "rows"), from.cols);
    const Value rows{dense_term(rows_of(setting, in[0], kept.rows)), {}};
    return stored_product(setting, {values_at({in[1].term, {}}, kept.places), kept.bags}, rows,
                          reduce);
  };
  const Shape shape = batched(op, {2, shape_of(bags).rows, from.cols}, {table, bags});
  const auto formula = std::make_shared<Formula>(
      *formula_of(indexed_expr(op, shape, {table, bags}, indices, lower)));
  formula->linearity = Linearity::bilinear;
  return expr_of(formula);
}

}  // namespace

Expr detail::indexed_expr(const char* op, const Shape& shape, const Exprs& inputs,
                          const IndexView& indices, Formula::Lower lower, unsigned takes_deferred) {
  const auto formula =
      make_formula(op, shape, inputs, std::move(lower), Linearity::linear, takes_deferred);
  formula->data = indices.integers.data;
  formula->bytes = indices.integers.count * indices.integers.bytes;
  return expr_of(formula);
}

IndexView detail::ignoring(IndexView indices, IgnoredIndex ignored) {
  indices.integers.ignored = ignored.value;
  return indices;
}

Expr detail::mean_at_labels(const char* op, const Expr& a, const IndexView& labels) {
  const Shape from = shape_of(a);
  check_matrix(op, from);
  return indexed_expr(op, {0, 1, 1}, {a}, labels, [=](const Setting& setting, const Values& in) {
    const StructurePtr kept = kept_indices(setting, op, labels, from.cols, "columns");
    const Term total =
        term::member_sum(term::sum(values_at(in[0], kept), {true, true}), from.members);
    const auto count = static_cast<double>(std::max<Offset>(from.members * kept->nnz, 1));
    return Value{term::divide(total, term::filled_like(total, count)), {}};
  });
}

Expr take_rows(const Expr& a, const IndexView& indices) {
  const char* op = "take_rows";
  if (indices.shape.rank > 1) return rows_in_shape(op, a, indices);
  if (a.rank() != 1) return rows_expr(op, a, indices);
  return with_rank(op, rows_expr(op, with_rank(op, a, 2, "the operand"), indices), 1, "the result");
}

Expr embedding_bag(const Expr& table, const IndexView& indices, const IndexView& offsets,
                   Reduce reduce, const Expr& weights) {
  const char* op = "embedding_bag";
  if (reduce == Reduce::max || reduce == Reduce::min) check_real(op, {table, weights});
  if (indices.integers.ignored) return padded_bags(op, table, indices, offsets, reduce, weights);
  const Expr rows = to_dense(rows_expr(op, table, indices));
  return stored::matmul(bags_expr(op, offsets, indices.shape.cols, weights), rows, reduce);
}

Expr diagonal(const Expr& a) {
  const Shape from = shape_of(a);
  check_matrix("diagonal", from);
  const auto lower = [from](const Setting& setting, const Values& in) {
    const Offset count = std::min(from.rows, from.cols);
    if (setting.refuses_values(static_cast<double>(count)) && (in[0].support || in[0].product)) {
      // The dense vector may never be needed, as in a trace.
      const Value x = with_pattern(in[0]);
      const Support stored = band_of(setting.ctx, x.support, 0, 0);
      return Value{
          term::densify({diagonal_as_row(setting.ctx, stored.structure)}, values_at(x, stored)),
          {}};
    }
    setting.guard("diagonal", "a dense array", 1, count, static_cast<double>(count));
    const StructurePtr positions = setting.patterns->fixed(
        {"diagonal", {from.rows, from.cols}},
        [&] { return diagonal_positions(setting.ctx, from.rows, from.cols); });
    return Value{values_at(in[0], {positions}), {}};
  };
  const Shape shape = batched("diagonal", {1, 1, std::min(from.rows, from.cols)}, {a});
  return folded(make_expr("diagonal", shape, {a}, lower, Linearity::linear, 0b1), 1);
}

}  // namespace spadix
