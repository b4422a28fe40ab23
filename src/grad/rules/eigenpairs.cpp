// The rule follows from A V = M V B and V^H M V = I (see cluster_terms.hpp). For the cotangents dw,
// dB and dV, with T = V^H dV:
//
//   S = diag(dw) + dB + the skew part of T over the gaps,   Y = -(A - w M)^-1 dV outside V,
//   dA = (V S + Y) V^H,   dM = -((V S + Y) B + V T / 2) V^H,   of which the Hermitian parts count.
#include <spadix/error.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/cluster_terms.hpp>
#include <spadix/grad/rules/cotangent_graph.hpp>
#include <spadix/grad/rules/eigenpairs.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pairs.hpp>
#include <spadix/grad/rules/parts.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/rules/set_up.hpp>
#include <spadix/grad/rules/sums.hpp>
#include <spadix/ops/products/complex_parts.hpp>
#include <spadix/ops/solvers/failures.hpp>

namespace spadix::detail {
namespace term {
namespace {

/// What the slot holds: one for each member.
using EigenSolvers = std::vector<std::unique_ptr<const EigenSolver>>;

/// As inputs, the matrices are the parts of A and then those of M.
std::size_t parts_of_matrix(const EigenForm& form) { return form.field.is_complex ? 2 : 1; }
std::size_t matrix_inputs(const EigenForm& form) {
  return parts_of_matrix(form) * (form.m ? 2 : 1);
}

/// The solution of an eigenproblem, as its derivatives read it.
struct Eigenspace : ClusterTerms {
  /// The Z with A Z - M Z B = (I - M V V^H) R and V^H M Z = 0. A cut cluster counts as outside V.
  Term solved(const Term& r) const;

  Term times_mass(const Term& x) const {
    if (!form->m) return x;
    const std::size_t first = parts_of_matrix(*form);
    const Term imag = form->field.is_complex ? matrices[first + 1] : nullptr;
    return form->field.hermitian_product({matrices[first], form->m, nullptr, nullptr, imag}, x);
  }

  /// The cotangent u v^H for one of the `matrices`.
  Term outer(std::size_t input, const Term& u, const Term& v) const {
    const std::size_t parts = parts_of_matrix(*form);
    return form->field.hermitian_outer(input < parts ? form->a : form->m, u, v,
                                       static_cast<int>(input % parts));
  }

  Terms matrices;
  Term vectors;
  Term block;
  Term slot;
};

/// Finds the pairs of each member, and puts the solvers in the slot, which is the last input.
const EigenSolvers& fill_slot(const Context& ctx, const EigenForm& form, const Arrays& in,
                              Offset members) {
  const auto matrix = [&](const Support& support, std::size_t first, Offset member) {
    Operand x{support, in[first].member(member)};
    if constexpr (has_complex) {
      if (form.field.is_complex)
        x.values = joined_parts(ctx, x.values, in[first + 1].member(member));
    }
    return x;
  };
  const auto solvers = std::make_shared<EigenSolvers>();
  for (Offset b = 0; b < members; ++b) {
    in_member(b, members, [&] {
      std::optional<Operand> mass;
      if (form.m) mass = matrix(form.m, parts_of_matrix(form), b);
      solvers->push_back(std::make_unique<const EigenSolver>(ctx, form.op, matrix(form.a, 0, b),
                                                             mass, form.k, form.options));
    });
  }
  slot_in(in.back()).set_up = solvers;
  return *solvers;
}

/// After the matrices come the right-hand sides, V and the slot. The slot is empty if V is from a
/// part of the call that ran early.
struct SolveOutside final : ConstantOp {
  explicit SolveOutside(EigenFormPtr its_form) : form(std::move(its_form)) {}
  const char* name() const override { return "projected_solve"; }
  bool calls_user() const override { return true; }
  bool takes_batch() const override { return true; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    if (out.size() == 0) return;
    const Array& sides = in[matrix_inputs(*form)];
    const Offset members = in[matrix_inputs(*form) + 1].members;
    const auto* kept = static_cast<const EigenSolvers*>(slot_in(in.back()).set_up.get());
    const EigenSolvers& solvers = kept != nullptr ? *kept : fill_slot(ctx, *form, in, members);
    // A Jacobian brings all the members once for each colour.
    const auto count = static_cast<Offset>(solvers.size());
    for (Offset b = 0; b < out.members; ++b) {
      const EigenSolver& own = *solvers[b % count];
      in_member(b % count, count,
                [&] { own.solve_projected(ctx, form->op, sides.member(b), out.member(b)); });
    }
  }

  EigenFormPtr form;
};

/// `Eigenspace::solved`. It is a part of the solution of the Hermitian system
/// A Z - M Z B + M V N = R, V^H M Z = 0, whose other part is N = V^H R.
struct ProjectedSolve final : GivenValue {
  /// The inputs, which the matrices follow.
  enum Input : std::size_t { value, sides, vectors, block, outline, slot, count };

  using GivenValue::GivenValue;
  const char* name() const override { return "projected"; }
  bool has_derivative(std::size_t input) const override {
    return input != value && input != outline && input != slot;
  }
  Eigenspace space_of(const Term& self) const {
    const Terms& in = self->inputs;
    return {{form, in[outline]}, {in.begin() + count, in.end()}, in[vectors], in[block], in[slot]};
  }
  Term prepared(const Term& self, const Term& g) const override {
    return tuple_of({g, space_of(self).solved(g)});
  }
  Term adjoint(const Term& self, const Term& both, std::size_t input) const override {
    const Term& y = both->inputs[1];
    if (input == sides) return y;
    const Eigenspace space = space_of(self);
    const Field& field = form->field;
    if (input == block) return field.inner(self, space.times_mass(y));
    if (input >= count && input - count < parts_of_matrix(*form))
      return space.outer(input - count, scale(y, -1), self);

    const Term& v = space.vectors;
    const Term of_z = space.weighted(Clusters::Table::uncut, field.inner(v, self->inputs[sides]));
    const Term of_y = space.weighted(Clusters::Table::uncut, field.inner(v, both->inputs[0]));
    if (input == vectors) {
      const Term first = field.product(y, field.adjoint(of_z));
      return scale(space.times_mass(add(first, field.product(self, field.adjoint(of_y)))), -1);
    }
    const Term shifted = field.product(self, space.block);
    const Term first = space.outer(input - count, y, subtract(shifted, field.product(v, of_z)));
    return subtract(first, space.outer(input - count, field.product(v, of_y), self));
  }
};

Term Eigenspace::solved(const Term& r) const {
  const Field& field = form->field;
  const Term sides = weighted(Clusters::Table::is_uncut, r);
  Terms operands = matrices;
  operands.insert(operands.end(), {sides, vectors, slot});
  const Term outside = make_term<SolveOutside>(std::move(operands), r->rows, r->cols, form);
  const Term along_cut = weighted(Clusters::Table::beyond, field.inner(vectors, sides));
  Terms inputs{add(outside, field.product(vectors, along_cut)), r, vectors, block, outline, slot};
  inputs.insert(inputs.end(), matrices.begin(), matrices.end());
  return make_term<ProjectedSolve>(std::move(inputs), r->rows, r->cols, form);
}

/// Its inputs are the matrices and the slot, which it fills.
struct Eigenpairs final : TupleOp, OfEigenproblem {
  /// `pivots`, for a complex problem alone, is n x k, with a 1 where each vector is real.
  enum Output : std::size_t { values, vectors, block, outline, pivots };

  explicit Eigenpairs(EigenFormPtr its_form) : OfEigenproblem{std::move(its_form)} {}
  const char* name() const override { return form->op; }
  Support support() const override { return form->a; }
  bool calls_user() const override { return true; }
  bool takes_batch() const override { return true; }

  void run(const Context& ctx, const Arrays& in, const Arrays& out) const override {
    const Offset k = form->k;
    const Offset members = out[values].members;
    const EigenSolvers& solvers = fill_slot(ctx, *form, in, members);
    std::vector<double> outlines;
    std::vector<double> blocks(static_cast<std::size_t>(out[block].size()));
    for (Offset b = 0; b < members; ++b) {
      const EigenSolver& solver = *solvers[b];
      solver.write_pairs(ctx, out[values].member(b), out[vectors].member(b));
      if (form->field.is_complex) mark_pivots(ctx, solver.pivots(), out[pivots].member(b));
      const std::vector<double> own =
          outline_of(solver.spectrum(), form->a.rows(), epsilon_of(out[values].type));
      outlines.insert(outlines.end(), own.begin(), own.end());
      const auto parts = static_cast<Offset>(parts_of_matrix(*form));
      for (Offset i = 0; i < k; ++i) blocks[(b * k + i) * parts * k + i] = own[i + 1];
    }
    set_from_host(ctx, outlines, out[outline]);
    set_from_host(ctx, blocks, out[block]);
    Array settled = out[outline].columns(1, k);
    settled.rows = 1;
    detail::copy(ctx, settled, out[values]);
  }

  static void mark_pivots(const Context& ctx, const std::vector<Offset>& rows, const Array& out) {
    fill(ctx, out, 0);
    for (Offset j = 0; j < out.cols; ++j)
      fill(ctx, out.columns(j, 1).transposed().columns(rows[j], 1), 1);
  }

  bool has_derivative(std::size_t input) const override { return input < matrix_inputs(*form); }

  Eigenspace space_of(const Term& self) const {
    return {{form, output_of(self, outline)},
            {self->inputs.begin(), self->inputs.end() - 1},
            output_of(self, vectors),
            output_of(self, block),
            self->inputs.back()};
  }

  /// V, and the factors beside V^H in dA and in dM.
  Term prepared(const Term& self, const Term& all) const override {
    const auto unless_zero = [&](Output output) {
      const Term& x = all->inputs[output];
      return constant_value(unrepeated(x)) == 0.0 ? nullptr : x;
    };
    ClusterTerms::Cotangents g{all->inputs[values], unless_zero(block), unless_zero(vectors), {}};
    const Eigenspace space = space_of(self);
    const Field& field = form->field;
    const Term& v = space.vectors;
    const Term& b = space.block;
    const Term along = g.of_vectors ? field.inner(v, g.of_vectors) : nullptr;

    Term s = filled_like(b, 0);
    if (unless_zero(values))
      s = space.lifted(g.of_values, subtract(b, space.on_diagonal(output_of(self, values))));
    g.turn = along;
    if (g.of_block) {
      g.of_block = field.hermitian(space.weighted(Clusters::Table::within, g.of_block));
      s = add(s, g.of_block);
      const Term commutator = scale(field.skew(field.product(b, g.of_block)), 2);
      g.turn = along ? add(along, commutator) : commutator;
    }
    if (along) s = add(s, space.sylvester(field.skew(along), b));
    if (g.turn) s = add(s, space.weighted(Clusters::Table::gauge, g.turn));
    s = space.checked(field.hermitian(s), v, g);

    Term for_a = field.product(v, s);
    if (along) for_a = subtract(for_a, space.solved(g.of_vectors));
    Term for_m = field.product(for_a, b);
    if (along) {
      const Term uncut = space.weighted(Clusters::Table::uncut, along);
      for_m = add(for_m, field.product(v, scale(uncut, 0.5)));
    }
    return tuple_of({v, for_a, scale(for_m, -1)});
  }

  Term adjoint(const Term& self, const Term& factors, std::size_t input) const override {
    const Terms& all = factors->inputs;
    return space_of(self).outer(input, all[input < parts_of_matrix(*form) ? 1 : 2], all[0]);
  }
};

/// Each column over the phase of its pivot. That is 1, but its derivative keeps the pivot real.
Value with_real_pivots(const Term& pairs, const Term& pivots) {
  const Term re = unpaired_rows(pairs, 0);
  const Term im = unpaired_rows(pairs, 1);
  const Term x = sum(keep_if(re, pivots), {true, false});
  const Term y = sum(keep_if(im, pivots), {true, false});
  const Term length = hypot(x, y);
  const Term cosine = broadcast(divide(x, length), re->rows, re->cols);
  const Term sine = broadcast(divide(y, length), re->rows, re->cols);
  const Term turned_re = add(multiply(re, cosine), multiply(im, sine));
  return {turned_re, {}, nullptr, nullptr, subtract(multiply(im, cosine), multiply(re, sine))};
}

Value lower_eigenpairs(const Setting& setting, const char* op, const Values& matrices, Offset k,
                       Offset members, const EigenOptions& options) {
  const bool is_complex = matrices[0].imag != nullptr;
  Terms inputs;
  std::array<Support, 2> supports;
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    for (int p = 0; p < (is_complex ? 2 : 1); ++p) {
      const Value stored = all_stored(setting, op, part(matrices[i], p));
      supports[i] = stored.support;
      inputs.push_back(stored.term);
    }
  }
  const ScalarType scalar = inputs[0]->scalar;
  SetUp slot;
  slot.is_shared = true;  // by this problem's derivatives, and by nothing else
  if (options.report) slot.reports.push_back(options.report);
  inputs.push_back(set_up(scalar, slot));

  const Offset n = supports[0].rows();
  const Offset parts = is_complex ? 2 : 1;
  std::vector<TensorType> outputs{{scalar, 1, k, members},
                                  {scalar, parts * n, k, members},
                                  {scalar, parts * k, k, members},
                                  {scalar, 2, k + 2, members}};
  if (is_complex) outputs.push_back({scalar, n, k, members});
  const auto form = std::make_shared<const EigenForm>(
      EigenForm{op, supports[0], supports[1], {is_complex}, k, options});
  const Term all =
      make_tuple_term(std::make_shared<Eigenpairs>(form), std::move(inputs), std::move(outputs));
  const Value w{handed_out(form, EigenPart::values, output_of(all, Eigenpairs::values)), {}};
  const Term v = handed_out(form, EigenPart::vectors, output_of(all, Eigenpairs::vectors));
  if (!is_complex) return bundle({w, {v, {}}});
  return bundle({w, with_real_pivots(v, stop_gradient(output_of(all, Eigenpairs::pivots)))});
}

}  // namespace
}  // namespace term

std::pair<Expr, Expr> eigenpairs_expr(const Expr& a, const Expr* m, std::int64_t k,
                                      const EigenOptions& options) {
  const char* op = m != nullptr ? "generalized_eigsh" : "eigsh";
  const char* name = m != nullptr ? "K" : "A";
  const Shape& shape = shape_of(a);
  if (shape.rank < 2 || shape.rows != shape.cols)
    fail(op, name, " is ", to_string(shape), ", but must be a square matrix or a batch of them");
  if (m != nullptr && !(shape_of(*m).member() == shape.member()))
    fail(op, "K is ", to_string(shape), " and M is ", to_string(shape_of(*m)),
         ", but they must be matrices of one size");
  if (k < 0 || k > shape.rows)
    fail(op, "k is ", k, ", but ", name, " is ", to_string(shape), ", so it must be from 0 to ",
         shape.rows);
  check_eigen_options(op, options);

  Exprs matrices{a};
  if (m != nullptr) matrices.push_back(*m);
  const bool has_parts = is_complex(a) || is_complex(matrices.back());
  for (Expr& x : matrices) x = has_parts ? as_complex(x) : x;
  const Shape values = batched(op, {1, 1, k}, matrices);
  const auto lower = [=](const Setting& setting, const Values& in) {
    return term::lower_eigenpairs(setting, op, in, k, values.members, options);
  };
  const Expr both = make_expr(op, values, matrices, lower, Linearity::own);
  const Expr w = folded(part_of(both, 0, values), 1);
  return {w, part_of(both, 1, batched(op, {2, shape.rows, k}, matrices), has_parts)};
}

}  // namespace spadix::detail
