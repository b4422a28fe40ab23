#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/cluster_terms.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/pullback.hpp>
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
  const double by_default = scalar == ScalarType::float32 ? 1e-7 : 1e-8;
  const double tolerance = form.options.tolerance > 0 ? form.options.tolerance : by_default;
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

/// Its inputs are the outline, and then as many of an EigenCotangent's fields as there are.
struct ClusterTest final : ConstantOp {
  ClusterTest(EigenFormPtr its_form, bool of_derivative)
      : form(std::move(its_form)), is_of_derivative(of_derivative) {}
  const char* name() const override { return "cluster_test"; }
  bool takes_batch() const override { return true; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    std::vector<HostMembers> all;
    all.reserve(in.size());
    for (const Array& x : in) all.emplace_back(ctx, x);
    for (Offset b = 0; b < out.members; ++b) {
      const auto at = [&](std::size_t i) { return i < all.size() ? all[i][b] : nullptr; };
      const EigenCotangent cotangent{at(1),          at(2),          at(3),           at(4),
                                     {at(5), at(6)}, {at(7), at(8)}, is_of_derivative};
      in_member(b, in[0].members,
                [&] { clusters_of(*form, out.type, at(0)).judge(form->op, cotangent); });
    }
    fill(ctx, out, 0);
  }

  EigenFormPtr form;
  bool is_of_derivative;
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

struct HandedOut final : Identity {
  HandedOut(EigenFormPtr its_form, EigenPart its_part)
      : Identity(Code::other), form(std::move(its_form)), part(its_part) {}

  EigenFormPtr form;
  EigenPart part;
};

/// How a cotangent depends on the w or the V that it belongs to.
class CotangentGraph {
 public:
  CotangentGraph(const EigenForm& form, EigenPart part, const Term& cotangent)
      : cotangent_(cotangent), graph_(Terms{cotangent}) {
    for (const Term& x : graph_) {
      const auto* given = op_as<HandedOut>(x);
      if (given != nullptr && given->form.get() == &form && given->part == part)
        sources_.push_back(x);
      const auto* test = op_as<ClusterTest>(x);
      is_of_derivative_ = is_of_derivative_ || (test != nullptr && test->form.get() == &form);
    }
  }

  bool is_of_derivative() const { return is_of_derivative_; }

  /// Whether a path to the cotangent passes a node for which `holds`.
  template <class Holds>
  bool passes(const Holds& holds) const {
    const std::vector<bool> depends = dependent([](const Node&) { return false; });
    for (std::size_t k = 0; k < graph_.size(); ++k) {
      if (depends[k] && holds(*graph_[k])) return true;
    }
    return false;
  }

  /// The cotangent's own pullback of a seed, without the paths through a node that `is_constant`.
  /// It is null if it is zero, or would pass through more than `most` nodes.
  template <class IsConstant>
  Term pulled_back(const Term& seed, std::ptrdiff_t most, const IsConstant& is_constant) const {
    const std::vector<bool> depends = dependent(is_constant);
    if (!depends[graph_.index(cotangent_)] || cotangent_->members != sources_[0]->members ||
        std::count(depends.begin(), depends.end(), true) > most) {
      return nullptr;
    }
    // A copy of the path, without gates, since a checkpoint would give it two variables for one.
    const Term& source = sources_[0];
    const Term variable = make_term<Identity>({source}, source->rows, source->cols, Code::other);
    Terms copies(graph_.begin(), graph_.end());
    for (const Term& x : sources_) copies[graph_.index(x)] = variable;
    for (std::size_t k = 0; k < graph_.size(); ++k) {
      const Term& x = graph_[k];
      if (!depends[k] || copies[k] == variable) continue;
      Terms inputs = graph_.select(copies, x->inputs);
      copies[k] = x->is(Code::gate) ? inputs[0] : copy_on(x, std::move(inputs));
    }
    return pullback({copies[graph_.index(cotangent_)]}, {seed}, {variable})[0];
  }

 private:
  template <class IsConstant>
  std::vector<bool> dependent(const IsConstant& is_constant) const {
    return graph_.depending_on(sources_, [&](const Node& x, std::size_t input) {
      return x.op->has_derivative(input) && !is_constant(x);
    });
  }

  Term cotangent_;
  Ordered<Node> graph_;
  Terms sources_;
  bool is_of_derivative_ = false;
};

/// The limit of (g_i - g_j) / (w_i - w_j) on each cluster, for the slopes g of a symmetric
/// function. It is the factor by which their Jacobian stretches a vector that sums to 0 there.
/// Where it is wrong or taken as 0, the next cotangent of w has unequal slopes, and is refused.
Term curvature_within(const ClusterTerms& clusters, const Term& slopes) {
  const Term splitting = clusters.table(Table::splitting);
  // What is already symmetric in w adds nothing, and each further eigenproblem on the path would
  // ask the same and double the graph.
  const auto is_beyond = [&](const Node& x) {
    const auto* other = dynamic_cast<const OfEigenproblem*>(x.op.get());
    return x.is(Code::collective) || (other != nullptr && other->form != clusters.form);
  };
  const CotangentGraph graph(*clusters.form, EigenPart::values, slopes);
  const Term image = graph.pulled_back(splitting, 2000, is_beyond);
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
    const Term y = ClusterTerms{form, in[3]}.sylvester(g, in[2], divisions + (input == 2 ? 1 : 0));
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

}  // namespace

void set_from_host(const Context& ctx, const std::vector<double>& numbers, const Array& out) {
  if (out.size() == 0) return;
  const Array packed = scratch_array(ctx, "spadix::eigsh::table", ScalarType::float64, out.rows,
                                     out.cols, out.members);
  ctx.upload(packed.data, numbers.data(), packed.bytes());
  detail::copy(ctx, packed, out);
}

Term handed_out(const EigenFormPtr& form, EigenPart part, const Term& x) {
  return make_term<HandedOut>({x}, x->rows, x->cols, form, part);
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
  Terms evidence{outline, g.of_values, size_of_sum(g.of_values)};
  bool is_of_derivative = g.of_block != nullptr;
  if (g.turn) evidence.push_back(g.of_block ? g.of_block : filled_like(g.turn, 0));
  if (g.turn && !g.of_vectors)
    evidence.insert(evidence.end(), {filled_like(g.of_values, 0), g.turn, abs(g.turn)});
  if (g.of_vectors) {
    const Field& field = form->field;
    const Term size = size_of_sum(g.of_vectors);
    evidence.insert(evidence.end(), {sum(abs(g.of_vectors), {true, false}), g.turn,
                                     field.inner_size(vectors, size)});

    // One cotangent can pass by chance, as that of sum(V) does on odd modes. But if the function is
    // the same in every basis, then so is its slope along any Z that turns with V.
    const CotangentGraph graph(*form, EigenPart::vectors, g.of_vectors);
    is_of_derivative = is_of_derivative || graph.is_of_derivative();
    const Term z = direction_like(*this, vectors);
    const auto is_costly = [](const Node& y) {
      return y.op->calls_user() || y.is(Code::collective);
    };
    const bool probes = !is_of_derivative && !graph.passes(is_costly);
    if (const Term bent = probes ? graph.pulled_back(z, 200, is_costly) : nullptr) {
      const Term turn = field.inner(vectors, bent);
      const Term turn_size = field.inner_size(vectors, abs(bent));
      evidence.push_back(add(turn, field.inner(z, g.of_vectors)));
      evidence.push_back(add(turn_size, field.inner_size(z, size)));
    }
  }
  const Term test = make_term<ClusterTest>(std::move(evidence), 1, 1, form, is_of_derivative);
  return make_term<AfterTest>({x, test}, x->rows, x->cols, form);
}

}  // namespace spadix::detail::term
