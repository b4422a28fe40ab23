// The solve with a distributed matrix, and its adjoint.
#include <spadix/dist/halo_op.hpp>
#include <spadix/dist/solve.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/columns.hpp>
#include <spadix/grad/rules/mosaic.hpp>
#include <spadix/grad/rules/pairs.hpp>
#include <spadix/grad/rules/parts.hpp>
#include <spadix/grad/rules/set_up.hpp>
#include <spadix/ops/solvers/failures.hpp>

namespace spadix::detail {
namespace {

using MethodPtr = std::shared_ptr<const SpreadMethod>;

struct Member {
  Offset index;
  Offset count;
};

/// For x = A^-1 b: db = A^-T dx, and dA = -db x^T. The inputs are the values, b, perhaps a guess,
/// and the leaf through which solves share a set-up.
struct Solve final : HaloOp {
  Solve(const Lineage& its_lineage, HaloPtr its_halo, MethodPtr its_method, bool adjoint_solve,
        Member its_member)
      : HaloOp(its_lineage, std::move(its_halo)),
        method(std::move(its_method)),
        is_adjoint(adjoint_solve),
        member(its_member) {}
  const char* name() const override { return is_adjoint ? "dist::solve_adjoint" : "dist::solve"; }
  std::shared_ptr<const Op> with_lineage(const Lineage& other) const override {
    return copy_with(*this, other);
  }
  bool calls_user() const override { return std::holds_alternative<SpreadSolver>(*method); }
  bool has_derivative(std::size_t input) const override { return input < 2; }
  Signature signature(const Node& self) const override {
    return {halo->number, 0, self.cols,
            mixed(mixed(hash_of(*method), self.inputs.size()), halo->parts)};
  }
  void communicate(Group&, const Context& ctx, const Arrays& in, const Array& out) const override {
    SpreadProblem problem{in[0], is_adjoint, in[1], std::nullopt, in.back()};
    if (in.size() > 3) problem.guess = in[2];
    in_member(member.index, member.count,
              [&] { halo_solve(ctx, name(), *halo, *method, problem, out); });
  }
  Term prepared(const Term& self, const Term& g) const override {
    return make_term<Solve>({self->inputs[0], g, self->inputs.back()}, g->rows, g->cols,
                            lineage.of_adjoint(*self, 1), halo, method, !is_adjoint, member);
  }
  Term adjoint(const Term& self, const Term& db, std::size_t input) const override {
    if (input == 1) return db;
    const Term minus = term::scale(db, -1);
    return outer_product_at(lineage.of_adjoint(*self, 0), halo, is_adjoint ? self : minus,
                            is_adjoint ? minus : self);
  }

  MethodPtr method;
  bool is_adjoint;
  Member member;
};

Term member_of(const Term& x, Offset index) {
  if (x->members == 1) return x;
  return term::reshape(term::slice(term::transpose(term::member_rows(x)), index, 1), x->rows,
                       x->cols);
}

/// The inputs are real: the values, b and perhaps a guess. The members of a batch of values are
/// solved for one after another, since each has a set-up and a count of iterations of its own.
Term solution(const HaloPtr& halo, const MethodPtr& method, const Terms& inputs) {
  const Term& b = inputs[1];
  const Offset members = common_members(inputs);
  const auto* options = std::get_if<SolveOptions>(method.get());
  const auto of_member = [&](Offset index) {
    Terms own;
    for (const Term& x : inputs) own.push_back(member_of(x, index));
    own.push_back(options != nullptr ? term::set_up(b->scalar, key_of(*options), options->report)
                                     : term::set_up(b->scalar, {}, nullptr));
    return make_term<Solve>(std::move(own), b->rows, b->cols, Lineage{}, halo, method, false,
                            Member{index, members});
  };
  if (members == 1) return of_member(0);
  if (members == 0) return repeated(b, 0);
  std::vector<term::PlacedTerm> all;
  all.reserve(members);
  for (Offset k = 0; k < members; ++k) all.push_back({of_member(k), k * b->rows, 0});
  return term::regroup(term::mosaic(all, members * b->rows, b->cols), members, b->rows, b->cols);
}

/// The operands after A are b and perhaps a guess.
Expr spread_solve(const dist::MatrixExpr& a, Exprs operands, SpreadMethod its_method) {
  const char* op = "dist::solve";
  const HaloPtr& halo = Halo::of(a);
  const DenseOperand dense(op, "b", operands.front(), of_y);
  const Shape guess = shape_of(operands.back());
  const auto method = std::make_shared<const SpreadMethod>(std::move(its_method));
  const auto* solver = std::get_if<SpreadSolver>(method.get());
  const Expr& given = Halo::local_of(a);
  const Expr local = solver != nullptr && is_complex(solver->type) && is_complex(operands[0])
                         ? as_complex(given)
                         : given;
  const bool is_batch = local.rank() == 3;
  const bool has_parts = is_complex(local) || is_complex(operands[0]);
  const Shape own = dense.result_shape(halo->own_rows);
  const Shape shape = is_batch ? batched(op, own.member(), {local, operands[0]}) : own;
  if (!has_parts) check_real(op, operands);
  operands.insert(operands.begin(), local);

  const auto lower = [=](const Setting& setting, const Values& in) {
    const auto sides = [&](const Value& x, int index) {
      const Value one = part(x, index);
      return is_batch ? dense.members(setting, *halo, one) : dense.columns(setting, *halo, one);
    };
    const auto result = [&](const Term& x) {
      return is_batch ? dense.as_matrices({x, {}}) : dense.result(x).term;
    };
    const ScalarType real = sides(in[1], 0)->scalar;
    check_spread_solve(setting.ctx, op, in[0].imag ? complex_type(real) : real, *halo, *method);
    if (guess != dense.shape) {
      fail(op, "the guess is ", to_string(guess), ", but must be ", to_string(dense.shape),
           ", like b");
    }
    Terms inputs{values_of(op, *halo, part(in[0], 0))};
    if constexpr (has_complex) {
      if (in[0].imag) {
        const HaloPtr& twice = real_halo(setting.ctx, *halo);
        const Term im = values_of(op, *halo, part(in[0], 1));
        const Term blocks =
            term::concat(term::concat(inputs[0], term::scale(im, -1)), term::concat(im, inputs[0]));
        inputs[0] = term::collect(twice->from_blocks, blocks);
        for (std::size_t k = 1; k < in.size(); ++k)
          inputs.push_back(term::paired_rows(sides(in[k], 0), sides(in[k], 1)));
        const Term x = solution(twice, method, inputs);
        const Term re = result(term::unpaired_rows(x, 0));
        return Value{re, {}, nullptr, nullptr, result(term::unpaired_rows(x, 1))};
      }
    }
    // For a real matrix, the imaginary parts are more right-hand sides.
    for (std::size_t k = 1; k < in.size(); ++k)
      inputs.push_back(has_parts ? term::concat(sides(in[k], 0), sides(in[k], 1))
                                 : sides(in[k], 0));
    const Term x = solution(halo, method, inputs);
    if (!has_parts) return Value{result(x), {}};
    const Offset width = x->cols / 2;
    const Term re = result(term::slice(x, 0, width));
    return Value{re, {}, nullptr, nullptr, result(term::slice(x, width, width))};
  };
  const Expr x = make_expr(op, shape, operands, lower, Linearity::own);
  return is_batch ? folded(x, own.member().rank) : x;
}

}  // namespace

Expr spread_solve_with(const dist::MatrixExpr& a, const Expr& b, SpreadSolver solver) {
  return spread_solve(a, Exprs(1, b), std::move(solver));
}

}  // namespace spadix::detail

namespace spadix::dist {

using namespace detail;

Expr solve(const MatrixExpr& a, const Expr& b, const SolveOptions& options) {
  return spread_solve(a, Exprs(1, b), options);
}

Expr solve(const MatrixExpr& a, const Expr& b, const SolveOptions& options, const Expr& guess) {
  return spread_solve(a, {b, guess}, options);
}

}  // namespace spadix::dist
