// The ops over a distributed matrix, and their adjoints.
#include <spadix/dist/assembly_plan.hpp>
#include <spadix/dist/collective.hpp>
#include <spadix/dist/products.hpp>
#include <spadix/dist/solve.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/set_up.hpp>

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

/// For x = A^-1 b: db = A^-T dx, and dA = -db x^T. The inputs are the values, b, perhaps a guess,
/// and the leaf through which solves share a set-up.
struct Solve final : HaloOp {
  using MethodPtr = std::shared_ptr<const SpreadMethod>;

  Solve(const Lineage& its_lineage, HaloPtr its_halo, MethodPtr its_method, bool adjoint_solve)
      : HaloOp(its_lineage, std::move(its_halo)),
        method(std::move(its_method)),
        is_adjoint(adjoint_solve) {}
  const char* name() const override { return is_adjoint ? "dist::solve_adjoint" : "dist::solve"; }
  bool calls_user() const override { return std::holds_alternative<SpreadSolver>(*method); }
  bool has_derivative(std::size_t input) const override { return input < 2; }
  Signature signature(const Node& self) const override {
    return {halo->number, 0, self.cols, mixed(hash_of(*method), self.inputs.size())};
  }
  void communicate(Group&, const Context& ctx, const Arrays& in, const Array& out) const override {
    SpreadProblem problem{in[0], is_adjoint, in[1], std::nullopt, in.back()};
    if (in.size() > 3) problem.guess = in[2];
    halo_solve(ctx, name(), *halo, *method, problem, out);
  }
  Term prepared(const Term& self, const Term& g) const override {
    return make_term<Solve>({self->inputs[0], g, self->inputs.back()}, g->rows, g->cols,
                            lineage.of_adjoint(*self, 1), halo, method, !is_adjoint);
  }
  Term adjoint(const Term& self, const Term& db, std::size_t input) const override {
    if (input == 1) return db;
    const Term minus = term::scale(db, -1);
    return Product::make(lineage.of_adjoint(*self, 0), halo, of_values, is_adjoint ? self : minus,
                         is_adjoint ? minus : self);
  }

  MethodPtr method;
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

/// The operands after A are b and perhaps a guess.
Expr spread_solve(const dist::MatrixExpr& a, Exprs operands, SpreadMethod its_method) {
  const char* op = "dist::solve";
  const HaloPtr& halo = Halo::of(a);
  const DenseOperand dense(op, "b", operands.front(), of_y);
  const Shape guess = shape_of(operands.back());
  const auto method = std::make_shared<const SpreadMethod>(std::move(its_method));
  operands.insert(operands.begin(), Halo::local_of(a));
  return make_expr(
      op, dense.result_shape(halo->own_rows), operands,
      [=](const Setting& setting, const Values& in) {
        const Term rhs = dense.columns(setting, *halo, in[1]);
        check_spread_solve(setting.ctx, op, rhs->scalar, *halo, *method);
        if (guess != dense.shape) {
          fail(op, "the guess is ", to_string(guess), ", but must be ", to_string(dense.shape),
               ", like b");
        }
        Terms inputs{values_of(op, *halo, in[0]), rhs};
        if (in.size() > 2) inputs.push_back(dense.columns(setting, *halo, in[2]));
        const auto* options = std::get_if<SolveOptions>(method.get());
        inputs.push_back(options != nullptr
                             ? term::set_up(rhs->scalar, key_of(*options), options->report)
                             : term::set_up(rhs->scalar, {}, nullptr));
        return dense.result(make_term<Solve>(std::move(inputs), rhs->rows, rhs->cols, Lineage{},
                                             halo, method, false));
      });
}

}  // namespace

Expr spread_solve_with(const dist::MatrixExpr& a, const Expr& b, SpreadSolver solver) {
  return spread_solve(a, Exprs(1, b), std::move(solver));
}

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
  return spread_solve(a, Exprs(1, b), options);
}

Expr solve(const MatrixExpr& a, const Expr& b, const SolveOptions& options, const Expr& guess) {
  return spread_solve(a, {b, guess}, options);
}

}  // namespace spadix::dist
