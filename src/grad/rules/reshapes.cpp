#include <algorithm>
#include <spadix/error.hpp>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/reshapes.hpp>

namespace spadix::detail {
namespace term {
namespace {

struct Reshape final : KernelOp {
  using KernelOp::KernelOp;
  const char* name() const override { return "reshape"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    const Array& x = in[0];
    if (const auto like_x = out.regrouped(x.members, x.rows, x.cols))
      return detail::copy(ctx, x, *like_x);
    detail::copy(ctx, *contiguous(ctx, x).regrouped(out.members, out.rows, out.cols), out);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t) const override {
    const Node& x = *self->inputs[0];
    return code == Code::regroup ? regroup(g, x.members, x.rows, x.cols)
                                 : reshape(g, x.rows, x.cols);
  }
  void tell_reach(const Node&, std::size_t, Reach& reach) const override { reach.same(); }
};

struct Exchange final : ViewOp {
  Exchange() : ViewOp(Code::exchange) {}
  const char* name() const override { return "exchange"; }
  Attributes attributes() const override { return {}; }
  Array view(const Node&, const Arrays& in) const override { return in[0].exchanged(); }
  Term adjoint(const Term&, const Term& g, std::size_t) const override { return exchange(g); }
  void tell_reach(const Node& self, std::size_t, Reach& reach) const override {
    const Numbering swapped{self.members * self.rows, 0, 1, self.members};
    reach.via({Link::strided(self.members, self.rows, swapped).widened(self.cols)});
  }
};

/// Null unless all the elements of `x` are one, which this then is.
Term only_element(const Term& x) {
  const Term& least = unrepeated(unbroadcast(unrepeated(x)));
  return least->size() == 1 ? least : nullptr;
}

bool is_flat(Offset members, Offset rows, Offset cols) {
  return members == 1 || rows == 1 || cols == 1;
}

}  // namespace

bool is_reshape(const Term& x) { return !x->is_view() && op_as<Reshape>(x) != nullptr; }

const Term& unshaped(const Term& x) {
  const Term* y = &x;
  while (is_reshape(*y) || ((*y)->is(Code::transpose) && ((*y)->rows == 1 || (*y)->cols == 1)) ||
         ((*y)->is(Code::exchange) && ((*y)->rows == 1 || (*y)->members == 1))) {
    y = (*y)->inputs.data();
  }
  return *y;
}

Term reshape(const Term& x, Offset rows, Offset cols) {
  if (x->rows == rows && x->cols == cols) return x;
  if (x->rows == cols && x->cols == rows && (rows == 1 || cols == 1)) return transpose(x);
  if (is_reshape(x)) return regroup(x->inputs[0], x->members, rows, cols);
  if (unbroadcast(x)->size() == 1) return broadcast(unbroadcast(x), rows, cols);
  return make_term<Reshape>({x}, rows, cols);
}

Term exchange(const Term& x) {
  if (x->members == 1 && x->rows == 1) return x;
  if (x->is(Code::exchange)) return x->inputs[0];
  if (const Term one = only_element(x))
    return repeated(broadcast(one, x->members, x->cols), x->rows);
  return make_batch_term<Exchange>({x}, {x->scalar, x->members, x->cols, x->rows});
}

Term regroup(const Term& given, Offset members, Offset rows, Offset cols) {
  const Term& x = unshaped(given);
  // The members of empty batches may differ in size, and one that stood for them all could not.
  if (x->members == members && x->rows * x->cols == rows * cols) return reshape(x, rows, cols);
  if (const Term one = only_element(x)) return repeated(broadcast(one, rows, cols), members);
  if (!is_flat(x->members, x->rows, x->cols) || !is_flat(members, rows, cols))
    return make_batch_term<Reshape>({x}, {x->scalar, rows, cols, members}, Code::regroup);

  // Views move an axis of extent 1.
  const Term matrix = x->members == 1 ? x : exchange(x->rows == 1 ? x : transpose(x));
  if (members == 1) return reshape(matrix, rows, cols);
  return reshape(exchange(reshape(matrix, members, rows * cols)), rows, cols);
}

}  // namespace term

namespace {

/// An op that only moves the elements of a dense operand.
Expr moved_elements(const char* op, const Expr& x, const Shape& shape,
                    std::function<Term(const Term&)> move) {
  const auto lower = [op, move = std::move(move)](const Setting&, const Values& in) {
    if (in[0].support) {
      fail(op, "the operand is sparse, and the result would be dense: take its values(), or ",
           "write to_dense() if all its elements are meant");
    }
    return Value{move(in[0].term), {}};
  };
  return make_expr(op, shape, {x}, lower, Linearity::linear);
}

std::string list_text(const std::vector<std::int64_t>& numbers) {
  std::string text;
  for (const std::int64_t number : numbers) text += join(text.empty() ? "" : ", ", number);
  return "{" + text + "}";
}

}  // namespace

Expr reshaped(const Expr& x, const Shape& shape) {
  if (shape_of(x) == shape) return x;
  const auto lower = [shape](const Setting&, const Values& in) {
    return Value{term::regroup(dense_term(in[0]), shape.members, shape.rows, shape.cols), {}};
  };
  return make_expr("reshape", shape, {x}, lower, Linearity::linear);
}

Expr folded(const Expr& x, int member_rank) {
  const Shape& all = shape_of(x);
  if (all.rank < 3 || member_rank == 2) return x;
  return reshaped(x, member_rank == 1 ? Shape{2, all.members, all.cols} : Shape{1, 1, all.members});
}

Expr reshape_expr(const Expr& x, const std::vector<std::int64_t>& extents) {
  const char* op = "reshape";
  const Shape& from = shape_of(x);
  const auto refuse = [&](const char* reason) {
    fail(op, "the operand is ", to_string(from), " and the new shape is ", list_text(extents),
         ", but ", reason);
  };
  if (extents.size() > 3) refuse("an expression has at most three axes");
  // Products of extents can pass 2^63.
  const auto product = [](const std::vector<Offset>& factors) {
    Offset all = 1;
    for (const Offset factor : factors) {
      if (factor == 0) return Offset{0};
      if (all < 0 || __builtin_mul_overflow(all, factor, &all)) all = -1;
    }
    return all;
  };
  const Offset count = product({from.members, from.rows, from.cols});
  std::vector<Offset> all(3 - extents.size(), 1);
  all.insert(all.end(), extents.begin(), extents.end());
  const auto open = std::find(all.begin(), all.end(), -1);
  if (open != all.end()) *open = 1;
  if (*std::min_element(all.begin(), all.end()) < 0)
    refuse("no extent may be negative, except for one -1, which stands for the rest");
  if (open != all.end() && product(all) > 0) *open = std::max<Offset>(count, 0) / product(all);
  if (count < 0 || product(all) != count) refuse("they must have equally many elements");

  const Shape shape{static_cast<int>(extents.size()), all[1], all[2], all[0]};
  if (shape == from) return x;
  return moved_elements(op, x, shape, [shape](const Term& y) {
    return term::regroup(y, shape.members, shape.rows, shape.cols);
  });
}

Expr permute_expr(const Expr& x, const std::vector<std::int64_t>& axes) {
  const char* op = "permute";
  const Shape from = shape_of(x);
  std::vector<std::int64_t> order;
  order.reserve(axes.size());
  for (const std::int64_t axis : axes) order.push_back(axis < 0 ? axis + from.rank : axis);
  constexpr std::array<std::int64_t, 3> all{0, 1, 2};
  if (!std::is_permutation(order.begin(), order.end(), all.begin(), all.begin() + from.rank)) {
    fail(op, "the operand is ", to_string(from), " and the axes are ", list_text(axes),
         ", but they must list each of its ", from.rank, " axes once");
  }
  if (std::is_sorted(order.begin(), order.end())) return x;
  if (from.rank == 2 || order[0] == 0) return transpose(x);

  const Expr turned = order[0] == 2 ? transpose(x) : x;
  const Shape& in = shape_of(turned);
  const Expr exchanged =
      moved_elements(op, turned, {3, in.members, in.cols, in.rows}, term::exchange);
  return order[1] == 0 ? exchanged : transpose(exchanged);
}

}  // namespace spadix::detail
