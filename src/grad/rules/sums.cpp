#include <algorithm>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/members.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/rules/rewritten.hpp>
#include <spadix/grad/rules/shapes.hpp>
#include <spadix/grad/rules/sums.hpp>
#include <spadix/ops/pointwise/reduce.hpp>

namespace spadix::detail {
namespace term {
namespace {

struct Sum final : KernelOp {
  Sum() : KernelOp(Code::sum) {}
  const char* name() const override { return "sum"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    detail::sum(ctx, in[0], out);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t) const override {
    return broadcast(g, self->inputs[0]->rows, self->inputs[0]->cols);
  }
  void tell_reach(const Node& self, std::size_t, Reach& reach) const override {
    reach.along({self.rows == 1, self.cols == 1});
  }
};

}  // namespace

Term sum(const Term& x, Axes axes) {
  const Offset rows = axes.rows ? 1 : x->rows;
  const Offset cols = axes.cols ? 1 : x->cols;
  return rows == x->rows && cols == x->cols ? x : make_term<Sum>({x}, rows, cols);
}

Term extended_sum(const Term& x, Axes axes) {
  const Offset rows = axes.rows ? 1 : x->rows;
  const Offset cols = axes.cols ? 1 : x->cols;
  return rows == x->rows && cols == x->cols
             ? x
             : make_typed_term<Sum>({x}, ScalarType::extended, rows, cols);
}

Term sum_entries(const Support& support, const Term& values, Axes axes) {
  if ((axes.rows || support.rows() == 1) && (axes.cols || support.cols() == 1)) {
    return sum(values, {true, true});
  }
  if (axes.rows) return transpose(sum_entries(support.flipped(), values, {false, true}));
  return spmm(support, values, constant(1, values->scalar, support.cols(), 1));
}

}  // namespace term

Axes along(const char* op, const Expr& a, int axis) {
  const int own = matrix_axis(op, a, axis);
  return {own == 0, own == 1};
}

Term sums_of(const Value& x, Axes axes) {
  return x.support ? term::sum_entries(x.support, x.term, axes) : term::sum(x.term, axes);
}

Term spread(const Value& x, const Term& by_line, Axes axes) {
  if (!x.support || (axes.rows && axes.cols))
    return term::broadcast(by_line, x.term->rows, x.term->cols);
  const Support lines = axes.cols ? x.support : x.support.flipped();
  return term::sddmm(lines, axes.cols ? by_line : term::transpose(by_line),
                     term::constant(1, by_line->scalar, lines.cols(), 1));
}

Expr reduction(const char* op, const Expr& a, Axes axes, Term (*reduce)(const Value&, Axes),
               Linearity linearity) {
  const auto plain = [reduce](const Setting&, const Value& x, Axes own) { return reduce(x, own); };
  return reduction(op, a, axes, plain, linearity);
}

namespace {

/// That of each member, if `a` is a batch.
Expr reduction_within(const char* op, const Expr& a, Axes axes, const Reducer& reduce,
                      Linearity linearity) {
  const Shape& in = shape_of(a);
  const Offset kept = (axes.rows ? 1 : in.rows) * (axes.cols ? 1 : in.cols);
  const Shape shape{in.rank >= 2 && axes.rows != axes.cols ? 1 : 0, 1, kept};
  const auto lower = [=](const Setting& setting, const Values& values) {
    const Term reduced = reduce(setting, values[0], axes);
    return Value{axes.cols ? term::transpose(reduced) : reduced, {}};
  };
  return make_expr(op, in.rank < 3 ? shape : shape.batch_of(in.members), {a}, lower, linearity);
}

bool spans_members(const Expr& a, Axes axes) { return a.rank() == 3 && axes.rows == axes.cols; }

Shape shape_without_members(const Expr& a, Axes axes) {
  return axes.rows ? Shape{0, 1, 1} : shape_of(a).member();
}

}  // namespace

Expr reduction(const char* op, const Expr& a, Axes axes, const Reducer& reduce,
               Linearity linearity) {
  if (!spans_members(a, axes)) return folded(reduction_within(op, a, axes, reduce, linearity), 1);
  const auto lower = [=](const Setting& setting, const Values& in) {
    const Value& x = in[0];
    if (axes.cols) return Value{reduce(setting, {term::member_rows(x.term), {}}, axes), {}};
    const auto down = [setting, reduce](const Term& lines) {
      return reduce(setting, {lines, {}}, {true, false});
    };
    return Value{term::along_members(x.term, down), x.support};
  };
  return make_expr(op, shape_without_members(a, axes), {a}, lower, linearity);
}

namespace {

Term sums_within_mask(const Setting& /*setting*/, const Value& x, Axes axes) {
  return reduced_within_mask(x, axes, sums_of);
}

/// Unlike other reductions, a sum can take each member first, which the passes see through.
Expr sum_over(const char* op, const Expr& a, Axes axes) {
  if (!spans_members(a, axes)) return reduction(op, a, axes, sums_within_mask, Linearity::linear);
  const Expr each =
      axes.rows ? reduction_within(op, a, axes, sums_within_mask, Linearity::linear) : a;
  const auto lower = [](const Setting&, const Values& in) {
    return Value{term::member_sum(in[0].term, in[0].term->members), in[0].support};
  };
  return make_expr(op, shape_without_members(a, axes), {each}, lower, Linearity::linear);
}

Expr mean_over(const Expr& a, Axes axes) {
  const Shape& in = shape_of(a);
  const double count = static_cast<double>(axes.rows ? in.rows : 1) *
                       static_cast<double>(axes.cols ? in.cols : 1) *
                       static_cast<double>(spans_members(a, axes) ? in.members : 1);
  return sum_over("mean", a, axes) / std::max(count, 1.0);
}

}  // namespace
}  // namespace spadix::detail

namespace spadix {

using namespace detail;

Expr sum(const Expr& a) { return sum_over("sum", a, {true, true}); }
Expr sum(const Expr& a, int axis) { return sum_over("sum", a, along("sum", a, axis)); }
Expr mean(const Expr& a) { return mean_over(a, {true, true}); }
Expr mean(const Expr& a, int axis) { return mean_over(a, along("mean", a, axis)); }

Expr dot(const Expr& a, const Expr& b) {
  check_same_members("dot", a, b);
  return sum(conj_expr(a) * b);
}

Expr mse(const Expr& a, const Expr& b) {
  check_same_members("mse", a, b);
  const Expr error = a - b;
  if (!is_complex(error)) return mean(square(error));
  return mean(square(real_expr(error))) + mean(square(imag_expr(error)));
}

}  // namespace spadix
