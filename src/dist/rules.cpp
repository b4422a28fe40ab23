// The products and exchanges over a distributed matrix, and their adjoints.
#include <spadix/dist/assembly_plan.hpp>
#include <spadix/dist/halo_op.hpp>
#include <spadix/dist/products.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/reshapes.hpp>

namespace spadix::detail {
namespace {

struct Exchange final : Collective {
  Exchange(const Lineage& its_lineage, std::shared_ptr<const Links> its_links, bool is_fold)
      : Collective(its_lineage), links(std::move(its_links)), folds(is_fold) {}
  const char* name() const override { return folds ? "dist::fold_halo" : "dist::with_halo"; }
  std::shared_ptr<const Op> with_lineage(const Lineage& other) const override {
    return copy_with(*this, other);
  }
  Signature signature(const Node& self) const override { return {links->number, 0, self.cols}; }
  void communicate(Group&, const Context& ctx, const Arrays& in, const Array& out) const override {
    (folds ? fold : extend)(ctx, *links, in[0], out);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    return make_term<Exchange>(Terms(1, g), self->inputs[0]->rows, g->cols,
                               lineage.of_adjoint(*self, input), links, !folds);
  }

  std::shared_ptr<const Links> links;
  bool folds;
};

struct HaloProduct final : HaloOp {
  HaloProduct(const Lineage& its_lineage, HaloPtr its_halo, std::size_t its_target)
      : HaloOp(its_lineage, std::move(its_halo)), target(its_target) {}

  static Term make(const Lineage& lineage, const HaloPtr& halo, std::size_t target,
                   const Term& next, const Term& last) {
    const Offset rows = target == of_values ? 1 : target == of_y ? halo->own_rows : halo->own_cols;
    const Offset cols = target == of_values ? halo->pattern.nnz()
                        : target == of_y    ? next->cols
                                            : last->cols;
    return make_term<HaloProduct>({next, last}, rows, cols, lineage, halo, target);
  }

  const char* name() const override {
    return target == of_values ? "dist::sddmm" : target == of_y ? "dist::spmm" : "dist::spmm_t";
  }
  std::shared_ptr<const Op> with_lineage(const Lineage& other) const override {
    return copy_with(*this, other);
  }
  Signature signature(const Node& self) const override {
    return {halo->number, 0, target == of_values ? self.inputs[0]->cols : self.cols};
  }
  void communicate(Group&, const Context& ctx, const Arrays& in, const Array& out) const override {
    if (target == of_values) return halo_sddmm(ctx, *halo, in[0], in[1], out);
    if (target == of_y) return halo_spmm(ctx, *halo, {ctx, *halo, in[1]}, in[0], out);
    halo_spmm_transposed(ctx, *halo, {ctx, *halo, in[0]}, in[1], out);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    const auto all = in_roles(target, g, self->inputs[0], self->inputs[1]);
    const std::size_t role = (target + 1 + input) % 3;
    return make(lineage.of_adjoint(*self, input), halo, role, all[(role + 1) % 3],
                all[(role + 2) % 3]);
  }

  std::size_t target;
};

/// Whether a product is best done on the rank alone, between its exchanges: then a whole batch, or
/// each part of a complex operand, needs just one.
bool is_done_locally(const Expr& a, const Expr& b) {
  return a.rank() == 3 || (is_complex(a) && is_complex(b));
}

/// The rank's rows of `a`, on their own pattern.
Expr local_rows(const char* op, const dist::MatrixExpr& a) {
  const HaloPtr& halo = Halo::of(a);
  const Expr& local = Halo::local_of(a);
  const auto lower = [=](const Setting&, const Values& in) {
    return Value{values_of(op, *halo, in[0]), halo->pattern};
  };
  const Shape shape{2, halo->pattern.rows(), halo->pattern.cols()};
  return make_expr(op, batched(op, shape, {local}), {local}, lower, Linearity::linear);
}

/// `y`, with the shape that it must have by rows.
Expr own_rows(const char* op, const char* name, const HaloPtr& halo, const Expr& y) {
  const DenseOperand dense(op, name, y, of_y);
  const auto lower = [=](const Setting& setting, const Values& in) {
    dense.members(setting, *halo, in[0]);
    return in[0];
  };
  return make_expr(op, dense.result_shape(halo->own_rows), {y}, lower, Linearity::linear);
}

Expr extended(const char* op, const char* name, const HaloPtr& halo, const Expr& x) {
  const DenseOperand dense(op, name, x, of_x);
  const Offset rows = halo->pattern.cols();
  const auto lower = [=](const Setting& setting, const Values& in) {
    const Term own = dense.columns(setting, *halo, in[0]);
    return dense.result(
        make_term<Exchange>(Terms(1, own), rows, own->cols, Lineage{}, halo, false));
  };
  return make_expr(op, dense.result_shape(rows), {x}, lower, Linearity::linear);
}

/// Its adjoint.
Expr folded_halo(const char* op, const HaloPtr& halo, const Expr& all) {
  const DenseOperand dense(op, "y", all, of_x);
  const auto lower = [=](const Setting&, const Values& in) {
    const Term columns = dense.side_by_side(dense.as_matrices(in[0]));
    return dense.result(make_term<Exchange>(Terms(1, columns), halo->own_cols, columns->cols,
                                            Lineage{}, halo, true));
  };
  return make_expr(op, dense.result_shape(halo->own_cols), {all}, lower, Linearity::linear);
}

/// One column as a vector, and a batch of them as the rows of a matrix.
Expr as_vectors(const Expr& columns) {
  const Shape& shape = shape_of(columns);
  return reshaped(columns, {shape.rank - 1, shape.members, shape.rows});
}

}  // namespace

Term outer_product_at(const Lineage& lineage, const HaloPtr& halo, const Term& y, const Term& x) {
  return HaloProduct::make(lineage, halo, of_values, y, x);
}

Expr summed_at_owners(const std::shared_ptr<const AssemblyPlan>& plan, const Expr& contributions) {
  const char* op = "dist::assemble";
  if (!plan) fail(op, "the assembly is default-constructed or moved from: assign to it");
  const Shape shape = shape_of(contributions);
  const auto lower = [=](const Setting& setting, const Values& in) {
    check_group(setting, op, *plan);
    const Offset count = plan->sums->sources;
    if (shape.members * shape.rows * shape.cols != count) {
      fail(op, "the contributions are ", to_string(shape), ", but the rank listed ", count,
           " positions");
    }
    const Term local = term::collect(plan->sums, term::regroup(dense_term(in[0]), 1, 1, count));
    const Term own =
        make_term<Exchange>(Terms(1, term::transpose(local)), plan->own, 1, Lineage{}, plan, true);
    return Value{term::transpose(own), {}};
  };
  const auto formula =
      make_formula(op, {1, 1, plan->own}, Exprs(1, contributions), lower, Linearity::linear);
  // A rank may own far more than it contributes, which the guard must not take for densifying.
  formula->data = plan.get();
  formula->bytes = plan->sums->targets * Offset{sizeof(Offset)};
  return expr_of(formula);
}

}  // namespace spadix::detail

namespace spadix::dist {

using namespace detail;

Expr matmul(const MatrixExpr& a, const Expr& x) {
  const char* op = "dist::matmul";
  const HaloPtr& halo = Halo::of(a);
  if (is_done_locally(Halo::local_of(a), x))
    return product_expr(op, local_rows(op, a), extended(op, "x", halo, x), product_value);
  const DenseOperand dense(op, "x", x, of_x);
  return make_expr(
      op, dense.result_shape(halo->own_rows), {Halo::local_of(a), x},
      [=](const Setting& setting, const Values& in) {
        const Term columns = dense.columns(setting, *halo, in[1]);
        return dense.result(
            HaloProduct::make({}, halo, of_y, columns, values_of(op, *halo, in[0])));
      },
      Linearity::bilinear);
}

Expr transposed_matmul(const MatrixExpr& a, const Expr& y) {
  const char* op = "dist::transposed_matmul";
  const HaloPtr& halo = Halo::of(a);
  if (is_done_locally(Halo::local_of(a), y)) {
    const Expr rows = own_rows(op, "y", halo, y);
    const bool is_vector = y.rank() == 1;
    const Expr all = product_expr(op, transpose(local_rows(op, a)),
                                  is_vector ? as_column(rows) : rows, product_value);
    const Expr own = folded_halo(op, halo, all);
    return is_vector ? as_vectors(own) : own;
  }
  const DenseOperand dense(op, "y", y, of_y);
  return make_expr(
      op, dense.result_shape(halo->own_cols), {Halo::local_of(a), y},
      [=](const Setting& setting, const Values& in) {
        const Term columns = dense.columns(setting, *halo, in[1]);
        return dense.result(
            HaloProduct::make({}, halo, of_x, values_of(op, *halo, in[0]), columns));
      },
      Linearity::bilinear);
}

Expr sddmm(const MatrixExpr& a, const Expr& u, const Expr& v) {
  const char* op = "dist::sddmm";
  const HaloPtr& halo = Halo::of(a);
  const DenseOperand left(op, "u", u, of_y);
  const DenseOperand right(op, "v", v, of_x);
  const bool is_local = is_done_locally(u, v) || v.rank() == 3;
  const auto lower = [=](const Setting& setting, const Values& in) {
    const Term y = left.members(setting, *halo, in[0]);
    const Term x = is_local ? right.as_matrices(in[1]) : right.members(setting, *halo, in[1]);
    if (y->cols != x->cols) {
      fail(op, "u is ", to_string(left.shape), " and v is ", to_string(right.shape),
           ", but they must have the same number of columns");
    }
    return Value{
        is_local ? term::sddmm(halo->pattern, y, x) : HaloProduct::make({}, halo, of_values, y, x),
        halo->pattern};
  };
  return make_expr(op, batched(op, {2, halo->pattern.rows(), halo->pattern.cols()}, {u, v}),
                   {u, is_local ? extended(op, "v", halo, v) : v}, lower, Linearity::bilinear);
}

Expr with_halo(const MatrixExpr& a, const Expr& x) {
  return extended("dist::with_halo", "x", Halo::of(a), x);
}

}  // namespace spadix::dist
