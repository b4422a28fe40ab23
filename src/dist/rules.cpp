// The ops over a distributed matrix, and their adjoints.
#include <cstring>
#include <spadix/dist/assembly_plan.hpp>
#include <spadix/dist/collective.hpp>
#include <spadix/dist/products.hpp>
#include <spadix/dist/solve.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/ops/solvers/krylov.hpp>

namespace spadix::detail {
namespace {

using HaloPtr = std::shared_ptr<const Halo>;

struct Exchange final : Collective {
  Exchange(const Lineage& its_lineage, std::shared_ptr<const Links> its_links, bool is_fold)
      : Collective(its_lineage), links(std::move(its_links)), folds(is_fold) {}
  const char* name() const override { return folds ? "dist::fold_halo" : "dist::with_halo"; }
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

struct HaloOp : Collective {
  HaloOp(const Lineage& its_lineage, HaloPtr its_halo)
      : Collective(its_lineage), halo(std::move(its_halo)) {}
  Support support() const final { return halo->pattern; }
  Signature signature(const Node& self) const override { return {halo->number, 0, self.cols}; }

  HaloPtr halo;
};

/// The roles in <y, A x>. A product computes one from the two that follow it.
enum Role : std::size_t { of_values, of_y, of_x };

struct Product final : HaloOp {
  Product(const Lineage& its_lineage, HaloPtr its_halo, std::size_t its_target)
      : HaloOp(its_lineage, std::move(its_halo)), target(its_target) {}

  static Term make(const Lineage& lineage, const HaloPtr& halo, std::size_t target,
                   const Term& next, const Term& last) {
    const Offset rows = target == of_values ? 1 : target == of_y ? halo->own_rows : halo->own_cols;
    const Offset cols = target == of_values ? halo->pattern.nnz()
                        : target == of_y    ? next->cols
                                            : last->cols;
    return make_term<Product>({next, last}, rows, cols, lineage, halo, target);
  }

  const char* name() const override {
    return target == of_values ? "dist::sddmm" : target == of_y ? "dist::spmm" : "dist::spmm_t";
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

/// For x = A^-1 b: db = A^-T dx, and dA = -db x^T.
struct Solve final : HaloOp {
  Solve(const Lineage& its_lineage, HaloPtr its_halo, const SolveOptions& its_options,
        bool adjoint_solve)
      : HaloOp(its_lineage, std::move(its_halo)), options(its_options), is_adjoint(adjoint_solve) {}
  const char* name() const override { return is_adjoint ? "dist::solve_adjoint" : "dist::solve"; }
  Signature signature(const Node& self) const override {
    std::uint64_t hash = 0;
    std::memcpy(&hash, &options.tolerance, sizeof hash);
    for (const Offset number :
         {static_cast<Offset>(options.method), static_cast<Offset>(options.preconditioner),
          options.max_iterations, Offset{options.restart}}) {
      hash = mixed(hash, number);
    }
    return {halo->number, 0, self.cols, hash};
  }
  void communicate(Group&, const Context& ctx, const Arrays& in, const Array& out) const override {
    halo_solve(ctx, name(), *halo, in[0], is_adjoint, options, in[1], out);
  }
  Term prepared(const Term& self, const Term& g) const override {
    return make_term<Solve>({self->inputs[0], g}, g->rows, g->cols, lineage.of_adjoint(*self, 1),
                            halo, options, !is_adjoint);
  }
  Term adjoint(const Term& self, const Term& db, std::size_t input) const override {
    if (input == 1) return db;
    const Term minus = term::scale(db, -1);
    return Product::make(lineage.of_adjoint(*self, 0), halo, of_values, is_adjoint ? self : minus,
                         is_adjoint ? minus : self);
  }

  SolveOptions options;
  bool is_adjoint;
};

// Local shapes are checked when an expression is lowered, since the ranks can then tell each other.

void check_group(const Setting& setting, const char* op, const Links& links) {
  if (&group_of(setting.ctx, op) != links.group.get())
    fail(op, "the matrix or assembly was built on another dist::Communicator than the call's");
}

/// A vector or a matrix with a row for each of the rank's own rows or columns.
struct DenseOperand {
  DenseOperand(const char* its_op, const char* its_name, const Expr& x, Role its_role)
      : op(its_op), name(its_name), shape(shape_of(x)), role(its_role) {
    if (shape.rank == 0) fail(op, name, " is a scalar, but must be a vector or a matrix");
  }

  Shape result_shape(Offset rows) const {
    return shape.rank == 1 ? Shape{1, 1, rows} : Shape{2, rows, shape.cols};
  }
  Value result(const Term& columns) const {
    return {shape.rank == 1 ? term::transpose(columns) : columns, {}};
  }
  /// A vector becomes one column.
  Term columns(const Setting& setting, const Halo& halo, const Value& x) const {
    check_group(setting, op, halo);
    Term term = result(dense_term(x)).term;
    const Offset own = role == of_y ? halo.own_rows : halo.own_cols;
    if (term->rows != own) {
      fail(op, name, " is ", to_string(shape), ", but the rank owns ", own, " of A's ",
           role == of_y ? "rows" : "columns");
    }
    if (term->cols > max_extent) fail(op, name, " has more than ", max_extent, " columns");
    return term;
  }

  const char* op;
  const char* name;
  Shape shape;
  Role role;
};

Term values_of(const char* op, const Halo& halo, const Value& local) {
  if (local.rows() != halo.pattern.rows() || local.cols() != halo.pattern.cols()) {
    fail(op, "with_local was given ", local.rows(), " x ", local.cols(), ", but local() is ",
         halo.pattern.rows(), " x ", halo.pattern.cols());
  }
  return values_at(local, halo.pattern);
}

}  // namespace

Expr summed_at_owners(const std::shared_ptr<const AssemblyPlan>& plan, const Expr& contributions) {
  const char* op = "dist::assemble";
  if (!plan) fail(op, "the assembly is default-constructed or moved from: assign to it");
  const Shape shape = shape_of(contributions);
  const auto lower = [=](const Setting& setting, const Values& in) {
    check_group(setting, op, *plan);
    const Offset count = plan->sums->sources;
    if (shape.rows * shape.cols != count) {
      fail(op, "the contributions are ", to_string(shape), ", but the rank listed ", count,
           " positions");
    }
    const Term local = term::collect(plan->sums, term::reshape(dense_term(in[0]), 1, count));
    const Term own =
        make_term<Exchange>(Terms(1, term::transpose(local)), plan->own, 1, Lineage{}, plan, true);
    return Value{term::transpose(own), {}};
  };
  const auto formula = make_formula(op, {1, 1, plan->own}, Exprs(1, contributions), lower);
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
  const DenseOperand dense(op, "x", x, of_x);
  return make_expr(
      op, dense.result_shape(halo->own_rows), {Halo::local_of(a), x},
      [=](const Setting& setting, const Values& in) {
        const Term columns = dense.columns(setting, *halo, in[1]);
        return dense.result(Product::make({}, halo, of_y, columns, values_of(op, *halo, in[0])));
      });
}

Expr transposed_matmul(const MatrixExpr& a, const Expr& y) {
  const char* op = "dist::transposed_matmul";
  const HaloPtr& halo = Halo::of(a);
  const DenseOperand dense(op, "y", y, of_y);
  return make_expr(
      op, dense.result_shape(halo->own_cols), {Halo::local_of(a), y},
      [=](const Setting& setting, const Values& in) {
        const Term columns = dense.columns(setting, *halo, in[1]);
        return dense.result(Product::make({}, halo, of_x, values_of(op, *halo, in[0]), columns));
      });
}

Expr sddmm(const MatrixExpr& a, const Expr& u, const Expr& v) {
  const char* op = "dist::sddmm";
  const HaloPtr& halo = Halo::of(a);
  const DenseOperand left(op, "u", u, of_y);
  const DenseOperand right(op, "v", v, of_x);
  return make_expr(op, {2, halo->pattern.rows(), halo->pattern.cols()}, {u, v},
                   [=](const Setting& setting, const Values& in) {
                     const Term y = left.columns(setting, *halo, in[0]);
                     const Term x = right.columns(setting, *halo, in[1]);
                     if (y->cols != x->cols) {
                       fail(op, "u is ", to_string(left.shape), " and v is ",
                            to_string(right.shape),
                            ", but they must have the same number of columns");
                     }
                     return Value{Product::make({}, halo, of_values, y, x), halo->pattern};
                   });
}

Expr with_halo(const MatrixExpr& a, const Expr& x) {
  const char* op = "dist::with_halo";
  const HaloPtr& halo = Halo::of(a);
  const DenseOperand dense(op, "x", x, of_x);
  const Offset rows = halo->pattern.cols();
  return make_expr(
      op, dense.result_shape(rows), Exprs(1, x), [=](const Setting& setting, const Values& in) {
        const Term own = dense.columns(setting, *halo, in[0]);
        return dense.result(
            make_term<Exchange>(Terms(1, own), rows, own->cols, Lineage{}, halo, false));
      });
}

Expr solve(const MatrixExpr& a, const Expr& b, const SolveOptions& options) {
  const char* op = "dist::solve";
  const HaloPtr& halo = Halo::of(a);
  const DenseOperand dense(op, "b", b, of_y);
  return make_expr(
      op, dense.result_shape(halo->own_rows), {Halo::local_of(a), b},
      [=](const Setting& setting, const Values& in) {
        check_solve_options(op, options);
        if (halo->own_rows != halo->own_cols) {
          fail(op, "A is ", halo->rows, " x ", halo->cols, " and the rank owns ", halo->own_rows,
               " rows and ", halo->own_cols, " columns, but it must own as many of each");
        }
        const Term rhs = dense.columns(setting, *halo, in[1]);
        return dense.result(make_term<Solve>({values_of(op, *halo, in[0]), rhs}, rhs->rows,
                                             rhs->cols, Lineage{}, halo, options, false));
      });
}

}  // namespace spadix::dist
