#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/cluster_terms.hpp>
#include <spadix/grad/rules/cotangent_graph.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/sums.hpp>
#include <spadix/ops/pointwise/noise.hpp>
#include <spadix/ops/solvers/failures.hpp>

namespace spadix::detail::term {
namespace {

using Table = Clusters::Table;

/// An array's members on the host.
class HostMembers {
 public:
  HostMembers(const Context& ctx, const Array& x)
      : step_(x.members > 1 ? x.rows * x.cols : 0), numbers_(static_cast<std::size_t>(x.size())) {
    const Array packed = in_double(ctx, x);
    if (x.size() > 0) ctx.download(numbers_.data(), packed.data, packed.bytes());
  }
  const double* operator[](Offset member) const { return numbers_.data() + member * step_; }

 private:
  Offset step_;
  std::vector<double> numbers_;
};

Clusters clusters_of(const EigenForm& form, ScalarType scalar, const double* outline) {
  const double tolerance = eigen_tolerance(form.options, scalar);
  return {outline, form.k, form.field.is_complex, {epsilon_of(scalar), tolerance, form.divisions}};
}

struct ClusterTable final : ConstantOp {
  ClusterTable(EigenFormPtr its_form, Table its_table)
      : form(std::move(its_form)), table(its_table) {}
  const char* name() const override { return "clusters"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override {
    return {address_of(form.get()), static_cast<std::uint64_t>(table)};
  }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    if (out.size() == 0) return;
    const HostMembers outlines(ctx, in[0]);
    std::vector<double> elements;
    elements.reserve(static_cast<std::size_t>(out.size()));
    for (Offset b = 0; b < out.members; ++b)
      clusters_of(*form, out.type, outlines[b]).append(table, elements);
    set_from_host(ctx, elements, out);
  }

  EigenFormPtr form;
  Table table;
};

/// The terms of an EigenCotangent, in the order of its fields. Any may be null.
struct Evidence {
  struct Turn {
    Term matrix;
    Term sizes;
  };

  Terms listed() const {
    return {of_values,           value_sizes,   of_block,    column_sizes,
            nudged_column_sizes, turn.matrix,   turn.sizes,  probed.matrix,
            probed.sizes,        nudged.matrix, nudged.sizes};
  }

  Term of_values, value_sizes, of_block, column_sizes, nudged_column_sizes;
  Turn turn, probed, nudged;
  bool is_of_derivative = false;
  bool has_solvers_error = false;
};

/// Its inputs are the outline, and then the terms that the evidence has.
struct ClusterTest final : ConstantOp {
  ClusterTest(EigenFormPtr its_form, const Evidence& evidence)
      : form(std::move(its_form)),
        is_of_derivative(evidence.is_of_derivative),
        has_solvers_error(evidence.has_solvers_error) {
    std::size_t count = 0;
    for (const Term& x : evidence.listed()) places.push_back(x ? ++count : 0);
  }
  const char* name() const override { return "cluster_test"; }
  bool takes_batch() const override { return true; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    std::vector<HostMembers> all;
    all.reserve(in.size());
    for (const Array& x : in) all.emplace_back(ctx, x);
    for (Offset b = 0; b < out.members; ++b) {
      const auto at = [&](std::size_t i) { return places[i] > 0 ? all[places[i]][b] : nullptr; };
      const EigenCotangent cotangent{at(0),
                                     at(1),
                                     at(2),
                                     at(3),
                                     at(4),
                                     {at(5), at(6)},
                                     {at(7), at(8)},
                                     {at(9), at(10)},
                                     is_of_derivative,
                                     has_solvers_error};
      in_member(b, in[0].members,
                [&] { clusters_of(*form, out.type, all[0][b]).judge(form->op, cotangent); });
    }
    fill(ctx, out, 0);
  }

  EigenFormPtr form;
  std::vector<std::size_t> places;  // among the inputs, or 0
  bool is_of_derivative;
  bool has_solvers_error;
};

/// Its first input, once its second has run. Its adjoint waits for that too, so forward mode tests
/// the cotangent of its pseudo-random seed, and a second derivative that of the first.
struct AfterTest final : GivenValue {
  using GivenValue::GivenValue;
  const char* name() const override { return "tested"; }
  bool has_derivative(std::size_t input) const override { return input == 0; }
  Term adjoint(const Term& self, const Term& g, std::size_t) const override {
    return make_term<AfterTest>({g, self->inputs[1]}, g->rows, g->cols, form);
  }
};

struct RandomDirection final : ConstantOp {
  const char* name() const override { return "noise"; }
  Attributes attributes() const override { return {}; }
  void run(const Context& ctx, const Arrays&, const Array& out) const override {
    fill_with_noise(ctx, 0xE16E, out);
  }
};

/// The limit of (g_i - g_j) / (w_i - w_j) on each cluster, for the slopes g of a symmetric
/// function. It is the factor by which their Jacobian stretches a vector that sums to 0 there.
/// Where it is wrong or taken as 0, the next cotangent of w has unequal slopes, and is refused.
Term curvature_within(const ClusterTerms& clusters, const Term& slopes) {
  const Term splitting = clusters.table(Table::splitting);
  const Term image = CotangentGraph(*clusters.form, slopes).pulled_back_to_values(splitting);
  if (!image) return nullptr;
  return gemm(times(splitting, image), clusters.table(Table::projection));
}

/// diag(g) + h(g) D for the slopes g, the off-diagonal D, which is 0, and the `curvature_within` h;
/// or its adjoint for g. The inputs are the value, g or the matrix, D and the outline.
struct Lift final : GivenValue {
  Lift(EigenFormPtr its_form, bool adjoint)
      : GivenValue(std::move(its_form)), is_adjoint(adjoint) {}
  const char* name() const override { return is_adjoint ? "diagonal" : "diagonal_matrix"; }
  Attributes attributes() const override { return {address_of(form.get()), is_adjoint}; }
  bool has_derivative(std::size_t input) const override { return input == 1 || input == 2; }
  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    const Terms& in = self->inputs;
    const ClusterTerms clusters{form, in[3]};
    if (input == 1 && is_adjoint) return clusters.lifted(g, in[2]);
    if (input == 1) {
      const Term diagonal = sum(clusters.weighted(Table::identity, g), {true, false});
      return make_term<Lift>({diagonal, g, in[2], in[3]}, 1, g->cols, form, true);
    }
    const Term& matrix = is_adjoint ? in[1] : g;
    const Term h = curvature_within(clusters, is_adjoint ? g : in[1]);
    if (!h) return filled_like(matrix, 0);
    return multiply(broadcast(h, matrix->rows, h->cols), clusters.weighted(Table::within, matrix));
  }

  bool is_adjoint;
};

/// The inputs are the value, R, B and the outline.
struct Sylvester final : GivenValue {
  Sylvester(EigenFormPtr its_form, int its_divisions)
      : GivenValue(std::move(its_form)), divisions(its_divisions) {}
  const char* name() const override { return "over_gaps"; }
  Attributes attributes() const override {
    return {address_of(form.get()), static_cast<std::uint64_t>(divisions)};
  }
  bool has_derivative(std::size_t input) const override { return input == 1 || input == 2; }
  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    const Terms& in = self->inputs;
    Term y = ClusterTerms{form, in[3]}.sylvester(g, in[2], divisions + (input == 2 ? 1 : 0));
    if (input == 1) return y;
    const Field& field = form->field;
    const Term gained = field.product(y, field.adjoint(self));
    return subtract(gained, field.inner(self, y));
  }

  int divisions;
};

/// The sum of the magnitudes of a cotangent's last few contributions, which may have cancelled.
Term size_of_sum(const Term& x) {
  Terms parts{x};
  for (std::size_t k = 0; k < parts.size() && parts.size() < 24;) {
    const Term part = parts[k];
    if (part->is(Code::pointwise) && part->inputs.size() == 2 &&
        rule_of(*part).kind == Kind::additive) {
      parts[k] = part->inputs[0];
      parts.push_back(part->inputs[1]);
    } else {
      ++k;
    }
  }
  Term size = filled_like(x, 0);
  for (const Term& part : parts) size = add(size, abs(part));
  return size;
}

/// Pseudo-random, of the vectors' size, and 0 for the simple eigenvalues.
Term direction_like(const ClusterTerms& clusters, const Term& vectors) {
  const Offset rows = vectors->rows;
  const Offset cols = vectors->cols;
  const Term means = scale(sum(abs(vectors), {true, false}), 1 / static_cast<double>(rows + 1));
  return multiply(broadcast(clusters.weighted(Table::in_cluster, means), rows, cols),
                  make_typed_term<RandomDirection>({}, vectors->scalar, rows, cols));
}

Term column_sizes_of(const Term& g) { return sum(abs(g), {true, false}); }

Evidence::Turn turn_of(const Field& field, const Term& vectors, const Term& g) {
  return {field.inner(vectors, g), field.inner_size(vectors, size_of_sum(g))};
}

/// One cotangent can pass by chance, as that of sum(V) does on odd modes. But if the function is
/// the same in every basis, it is so for any V: so test the turn's slope in a random direction, or
/// else the turn after a step that way.
Evidence::Turn probed_turn(const ClusterTerms& clusters, const CotangentGraph& graph,
                           const Term& vectors, const Term& g) {
  const Field& field = clusters.form->field;
  const Term z = direction_like(clusters, vectors);
  if (const Term bent = graph.pulled_back_to_vectors(z)) {
    const Evidence::Turn along_z = turn_of(field, z, g);
    return {add(field.inner(vectors, bent), along_z.matrix),
            add(field.inner_size(vectors, abs(bent)), along_z.sizes)};
  }
  constexpr double share = 1.0 / 16;
  const Term step = scale(z, share);
  const Term moved = graph.after_step(EigenPart::vectors, step);
  if (!moved) return {};
  const Evidence::Turn turn = turn_of(field, add(vectors, step), moved);
  return {turn.matrix, scale(turn.sizes, 1 / share)};
}

void add_evidence_of_vectors(const ClusterTerms& clusters, const Term& vectors, const Term& g,
                             Evidence& evidence) {
  const EigenForm& form = *clusters.form;
  evidence.column_sizes = column_sizes_of(g);
  evidence.turn.sizes = form.field.inner_size(vectors, size_of_sum(g));
  if (form.k == 1) return;
  const CotangentGraph graph(form, g);
  evidence.has_solvers_error = graph.passes_a_solver();
  for (const Term& x : graph.nodes()) {
    const auto* test = op_as<ClusterTest>(x);
    if (test != nullptr && test->form == clusters.form) evidence.is_of_derivative = true;
  }
  if (evidence.is_of_derivative) return;
  evidence.probed = probed_turn(clusters, graph, vectors, g);
  // A factor that is 0 just at these eigenvalues, as their variance is, hides what it multiplies.
  if (const Term nudged = graph.after_step(EigenPart::values, clusters.table(Table::nudge))) {
    evidence.nudged = turn_of(form.field, vectors, nudged);
    evidence.nudged_column_sizes = column_sizes_of(nudged);
  }
}

}  // namespace

void set_from_host(const Context& ctx, const std::vector<double>& numbers, const Array& out) {
  if (out.size() == 0) return;
  const Array packed = scratch_array(ctx, "spadix::eigsh::table", ScalarType::float64, out.rows,
                                     out.cols, out.members);
  ctx.upload(packed.data, numbers.data(), packed.bytes());
  detail::copy(ctx, packed, out);
}

Term ClusterTerms::table(Table which) const {
  const Offset rows = Clusters::rows_of(which, form->k, form->field.is_complex);
  return make_term<ClusterTable>({outline}, rows, form->k, form, which);
}

Term ClusterTerms::weighted(Table which, const Term& x) const {
  return times(broadcast(table(which), x->rows, x->cols), x);
}

Term ClusterTerms::sylvester(const Term& r, const Term& block, int divisions) const {
  form->divisions = std::max(form->divisions, divisions);
  return make_term<Sylvester>({weighted(Table::reciprocal, r), r, block, outline}, r->rows, r->cols,
                              form, divisions);
}

Term ClusterTerms::on_diagonal(const Term& row) const {
  const Offset rows = Clusters::rows_of(Table::identity, form->k, form->field.is_complex);
  return weighted(Table::identity, broadcast(row, rows, form->k));
}

Term ClusterTerms::lifted(const Term& slopes, const Term& off_diagonal) const {
  const Term value = on_diagonal(slopes);
  return make_term<Lift>({value, slopes, off_diagonal, outline}, value->rows, value->cols, form,
                         false);
}

Term ClusterTerms::checked(const Term& x, const Term& vectors, const Cotangents& g) const {
  Evidence evidence;
  evidence.of_values = g.of_values;
  evidence.value_sizes = size_of_sum(g.of_values);
  evidence.of_block = g.of_block;
  evidence.is_of_derivative = g.of_block != nullptr;
  if (g.turn) evidence.turn = {g.turn, abs(g.turn)};
  if (g.of_vectors) add_evidence_of_vectors(*this, vectors, g.of_vectors, evidence);
  Terms inputs{outline};
  for (const Term& given : evidence.listed()) {
    if (given) inputs.push_back(given);
  }
  const Term test = make_term<ClusterTest>(std::move(inputs), 1, 1, form, evidence);
  return make_term<AfterTest>({x, test}, x->rows, x->cols, form);
}

}  // namespace spadix::detail::term
