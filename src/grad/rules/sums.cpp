#include <algorithm>
#include <spadix/grad/rewriter.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/sums.hpp>
#include <spadix/ops/sum.hpp>

namespace spadix::detail {
namespace term {
namespace {

struct Sum final : KernelOp {
  const char* name() const override { return "sum"; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    detail::sum(ctx, in[0], out);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t) const override {
    return broadcast(g, self->inputs[0]->rows, self->inputs[0]->cols);
  }
  Term rewritten(const Term& self, Rewriter& rewriter) const override {
    const Term& x = self->inputs[0];
    const Axes axes{self->rows != x->rows, self->cols != x->cols};
    Term shared = rewriter.sum(x, axes, self);
    return shared != self ? shared : x->op->summed(x, axes, rewriter);
  }
};

}  // namespace

Term sum(const Term& x, Axes axes) {
  const Offset rows = axes.rows ? 1 : x->rows;
  const Offset cols = axes.cols ? 1 : x->cols;
  return rows == x->rows && cols == x->cols ? x : make_term<Sum>({x}, rows, cols);
}

Term sum_entries(const Support& support, const Term& values, Axes axes) {
  if ((axes.rows || support.rows() == 1) && (axes.cols || support.cols() == 1)) {
    return sum(values, {true, true});
  }
  if (axes.rows) return transpose(sum_entries(support.flipped(), values, {false, true}));
  return spmm(support, values, constant(1, support.cols(), 1));
}

}  // namespace term

namespace {

Expr sum_over(const char* op, const Expr& a, Axes axes) {
  const Shape& in = shape_of(a);
  const Offset kept = (axes.rows ? 1 : in.rows) * (axes.cols ? 1 : in.cols);
  const Shape shape{in.rank == 2 && axes.rows != axes.cols ? 1 : 0, 1, kept};
  return make_expr(op, shape, {a}, [axes](const Setting&, const Values& values) {
    const Value& x = values[0];
    const Term sums =
        x.support ? term::sum_entries(x.support, x.term, axes) : term::sum(x.term, axes);
    return Value{axes.cols ? term::transpose(sums) : sums, {}};
  });
}

Expr mean_over(const Expr& a, Axes axes) {
  const Shape& in = shape_of(a);
  const double count =
      static_cast<double>(axes.rows ? in.rows : 1) * static_cast<double>(axes.cols ? in.cols : 1);
  return sum_over("mean", a, axes) / std::max(count, 1.0);
}

Axes along(const char* op, const Expr& a, int axis) {
  const bool rows = matrix_axis(op, a, axis) == 0;
  return {rows, !rows};
}

}  // namespace
}  // namespace spadix::detail

namespace spadix {

Expr sum(const Expr& a) { return detail::sum_over("sum", a, {true, true}); }
Expr sum(const Expr& a, int axis) {
  return detail::sum_over("sum", a, detail::along("sum", a, axis));
}
Expr mean(const Expr& a) { return detail::mean_over(a, {true, true}); }
Expr mean(const Expr& a, int axis) { return detail::mean_over(a, detail::along("mean", a, axis)); }

}  // namespace spadix
