// Slicing and concatenating columns, which are each other's adjoints.
#include <spadix/error.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/columns.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/mosaic.hpp>

namespace spadix {
namespace detail::term {
namespace {

struct Concat final : KernelOp {
  Concat() : KernelOp(Code::concat) {}
  const char* name() const override { return "concat"; }
  Attributes attributes() const override { return {}; }
  bool takes_batch() const override { return true; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    Offset first = 0;
    for (const Array& part : in) {
      detail::copy(ctx, part, out.columns(first, part.cols));
      first += part.cols;
    }
  }
  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    Offset first = 0;
    for (std::size_t k = 0; k < input; ++k) first += self->inputs[k]->cols;
    return slice(g, first, self->inputs[input]->cols);
  }
  void tell_reach(const Node& self, std::size_t input, Reach& reach) const override {
    Offset first = 0;
    for (std::size_t k = 0; k < input; ++k) first += self.inputs[k]->cols;
    reach.placed(first, self.cols);
  }
};

struct Slice final : ViewOp {
  explicit Slice(Offset its_first) : ViewOp(Code::slice), first(its_first) {}
  const char* name() const override { return "slice"; }
  Attributes attributes() const override { return {static_cast<std::uint64_t>(first)}; }
  Array view(const Node& self, const Arrays& in) const override {
    return in[0].columns(first, self.cols);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t) const override {
    return mosaic({{g, 0, first}}, g->rows, self->inputs[0]->cols);
  }
  void tell_reach(const Node& self, std::size_t, Reach& reach) const override {
    reach.picked(first, self.inputs[0]->cols);
  }

  Offset first;
};

}  // namespace

Term concat(const Term& a, const Term& b) {
  return make_term<Concat>({a, b}, a->rows, a->cols + b->cols);
}

Term padded(const Term& x, Offset first, Offset cols) {
  if (x->cols == cols) return x;
  return make_term<Concat>({constant(0, x->scalar, x->rows, first), x,
                            constant(0, x->scalar, x->rows, cols - first - x->cols)},
                           x->rows, cols);
}

Offset first_column_of(const Node& slice) { return static_cast<const Slice&>(*slice.op).first; }

Term slice(const Term& x, Offset first, Offset count) {
  return count == x->cols ? x : make_term<Slice>({x}, x->rows, count, first);
}

}  // namespace detail::term

using namespace detail;

namespace {

/// The sparse `x` with `shift` added to its columns, as a matrix of `cols` columns.
Value shifted(const Context& ctx, const Value& x, Offset shift, Offset cols) {
  const Selection kept = shifted_columns(ctx, x.support, shift, cols);
  return {values_at(x, kept.from), kept.to};
}

/// Halving keeps the cost of n parts at log n copies of each.
Expr concat_range(const Expr* parts, std::size_t count) {
  if (count == 1) return parts[0];
  return concat_columns(concat_range(parts, count / 2),
                        concat_range(parts + count / 2, count - count / 2));
}

void check_side_by_side(const Shape& a, const Shape& b) {
  if (a.rank > 0 && a.member().rank == b.member().rank && a.rows == b.rows) return;
  fail("concat_columns", "the parts are ", to_string(a), " and ", to_string(b),
       ", but must be vectors, or matrices with the same number of rows");
}

}  // namespace

Expr slice_columns(const Expr& a, std::int64_t begin, std::int64_t end) {
  const char* op = "slice_columns";
  const Shape& from = shape_of(a);
  if (from.rank == 0 || begin < 0 || begin > end || end > from.cols) {
    fail(op, "the operand is ", to_string(from), " and has no columns [", begin, ", ", end, ")");
  }
  const Offset count = end - begin;
  return make_expr(
      op, {from.rank, from.rows, count, from.members}, {a},
      [=](const Setting& s, const Values& in) {
        return in[0].support ? shifted(s.ctx, in[0], -begin, count)
                             : Value{term::slice(in[0].term, begin, count), {}};
      },
      Linearity::linear);
}

Expr concat_columns(const Expr& a, const Expr& b) {
  const char* op = "concat_columns";
  check_side_by_side(shape_of(a), shape_of(b));
  const Offset split = shape_of(a).cols;
  const Shape shape = batched(op, {a.rank(), shape_of(a).rows, split + shape_of(b).cols}, {a, b});
  return make_expr(
      op, shape, {a, b},
      [=](const Setting& s, const Values& in) {
        if (!in[0].support && !in[1].support)
          return Value{term::concat(in[0].term, in[1].term), {}};
        check_sparse_extents(op, shape.rows, shape.cols);
        const Value left = shifted(s.ctx, all_stored(s, op, in[0]), 0, shape.cols);
        const Value right = shifted(s.ctx, all_stored(s, op, in[1]), split, shape.cols);
        return sparse_sum(s.ctx, left, right);
      },
      Linearity::linear);
}

Expr concat_columns(const std::vector<Expr>& parts) {
  if (parts.empty()) fail("concat_columns", "there are no parts");
  for (const Expr& part : parts) check_side_by_side(shape_of(parts.front()), shape_of(part));
  batched("concat_columns", {}, parts);
  return concat_range(parts.data(), parts.size());
}

}  // namespace spadix
