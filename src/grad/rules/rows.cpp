// Slicing and concatenating rows.
#include <spadix/error.hpp>
#include <spadix/formats/structure/blocks.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/rules/columns.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/lookups.hpp>
#include <spadix/grad/rules/mosaic.hpp>

namespace spadix::detail {
namespace {

/// Halving keeps the cost of n parts at log n copies of each.
Value sparse_stack(const Context& ctx, const Value* parts, std::size_t count) {
  if (count == 1) return parts[0];
  const Value a = sparse_stack(ctx, parts, count / 2);
  const Value b = sparse_stack(ctx, parts + count / 2, count - count / 2);
  return {term::concat(a.term, b.term),
          joined(ctx, {a.support, 0, 0}, {b.support, a.rows(), 0}).support};
}

}  // namespace

Expr slice_rows_expr(const Expr& a, std::int64_t begin, std::int64_t end) {
  const char* op = "slice_rows";
  const Shape from = shape_of(a);
  if (from.rank == 0 || begin < 0 || begin > end || end > (from.rank == 1 ? from.cols : from.rows))
    fail(op, "the operand is ", to_string(from), " and has no rows [", begin, ", ", end, ")");
  if (from.rank == 1) return slice_columns(a, begin, end);
  const Offset count = end - begin;
  return make_expr(
      op, {from.rank, count, from.cols, from.members}, {a},
      [=](const Setting& s, const Values& in) {
        const Value& x = in[0];
        // A view costs nothing, but needs the whole.
        if (!x.support && !is_rows_of_table(s, x.term) && !s.refuses(x.term->bytes()))
          return Value{term::transpose(term::slice(term::transpose(x.term), begin, count)), {}};
        if (x.support &&
            count > x.support.nnz()) {  // a list of the rows would outweigh the entries
          const Selection kept = shifted_columns(s.ctx, x.support.flipped(), -begin, count);
          return Value{values_at(x, kept.from.flipped()), kept.to.flipped()};
        }
        check_sparse_extents(op, from.rows, from.cols);
        const auto build = [&] { return row_range(s.ctx, from.rows, from.cols, begin, count); };
        return rows_of(s, x,
                       s.patterns->fixed({"row range", {from.rows, from.cols, begin, end}}, build));
      },
      Linearity::linear);
}

Expr concat_rows_expr(const std::vector<Expr>& parts) {
  const char* op = "concat_rows";
  if (parts.empty()) fail(op, "there are no parts");
  const Shape& first = shape_of(parts.front());
  Shape shape{2, 0, first.cols};
  for (const Expr& part : parts) {
    const Shape& own = shape_of(part);
    if (own.rank == 0 || own.member().rank != first.member().rank ||
        (own.rank >= 2 && own.cols != first.cols)) {
      fail(op, "the parts are ", to_string(first), " and ", to_string(own),
           ", but must be vectors, or matrices with the same number of columns");
    }
    shape.rows += own.rows;
  }
  common_type(op, parts);
  if (first.rank == 1 || parts.size() == 1) return concat_columns(parts);
  return make_expr(
      op, batched(op, shape, parts), parts,
      [=](const Setting& s, const Values& in) {
        if (std::none_of(in.begin(), in.end(), [](const Value& x) { return bool(x.support); })) {
          std::vector<term::PlacedTerm> blocks;
          Offset top = 0;
          for (const Value& x : in) {
            blocks.push_back({x.term, top, 0});
            top += x.rows();
          }
          return Value{term::mosaic(blocks, shape.rows, shape.cols), {}};
        }
        check_sparse_extents(op, shape.rows, shape.cols);
        Values stored;
        for (const Value& x : in) stored.push_back(all_stored(s, op, x));
        const Value all = sparse_stack(s.ctx, stored.data(), stored.size());
        return scattered(s.ctx, all.term, all.support);
      },
      Linearity::linear);
}

}  // namespace spadix::detail
