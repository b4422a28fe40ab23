#include <numeric>
#include <spadix/dist/collective.hpp>
#include <spadix/dist/ops.hpp>
#include <spadix/dist/replication.hpp>
#include <spadix/error.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/given.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/moduli.hpp>
#include <spadix/grad/rules/reshapes.hpp>

namespace spadix::detail {
namespace {

/// It hides even a constant, so that no rank can fold a cotangent to zero and skip what follows.
struct Replicate final : ViewOp, Crossing {
  using Crossing::Crossing;
  const char* name() const override { return "dist::replicate"; }
  std::shared_ptr<const Op> with_lineage(const Lineage& other) const override {
    return copy_with(*this, other);
  }
  Array view(const Node&, const Arrays& in) const override { return in[0]; }
  Term adjoint(const Term& self, const Term& g, std::size_t input) const override;
};

struct AllReduce final : Collective {
  using Collective::Collective;
  const char* name() const override { return "dist::sum"; }
  std::shared_ptr<const Op> with_lineage(const Lineage& other) const override {
    return copy_with(*this, other);
  }
  Signature signature(const Node& self) const override { return {0, self.rows, self.cols}; }
  bool gives_replicated() const override { return true; }

  void communicate(Group& group, const Context& ctx, const Arrays& in,
                   const Array& out) const override {
    const Array sums = out.is_contiguous()
                           ? out
                           : scratch_array(ctx, "spadix::dist::sums", out.type, out.rows, out.cols);
    copy(ctx, in[0], sums);
    group.add_up(ctx, sums);
    if (!out.is_contiguous()) copy(ctx, sums, out);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    return make_term<Replicate>(Terms(1, g), g->rows, g->cols, lineage.of_adjoint(*self, input));
  }
};

Term Replicate::adjoint(const Term& self, const Term& g, std::size_t input) const {
  return make_term<AllReduce>(Terms(1, g), g->rows, g->cols, lineage.of_adjoint(*self, input));
}

/// Sets of nodes that local ops connect, each with a reason why it is of one kind or the other.
class Kinds {
 public:
  explicit Kinds(std::size_t nodes) : parents_(nodes), reasons_(nodes) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  void unite(std::size_t a, std::size_t b) { parents_[root(a)] = root(b); }
  /// After all unions.
  void require(std::size_t node, bool replicated, const char* role, const char* of = "") {
    auto& reasons = reasons_[root(node)];
    reasons[replicated ? 1 : 0] = {role, of};
    if (reasons[0].first == nullptr || reasons[1].first == nullptr) return;
    fail("dist", "the derivative would be wrong: ", reasons[1].first, reasons[1].second,
         " is the same on all ranks and ", reasons[0].first, reasons[0].second,
         " is not, yet only local ops lie between them. Pass a value that all ranks share through "
         "dist::replicate where it meets local ones, and make the loss with dist::sum");
  }
  Holding holding_of(std::size_t node) {
    const auto& reasons = reasons_[root(node)];
    if (reasons[0].first != nullptr) return Holding::partitioned;
    return reasons[1].first != nullptr ? Holding::replicated : Holding::either;
  }

 private:
  std::size_t root(std::size_t k) {
    while (parents_[k] != k) k = parents_[k] = parents_[parents_[k]];
    return k;
  }

  std::vector<std::size_t> parents_;
  std::vector<std::array<std::pair<const char*, const char*>, 2>> reasons_;
};

/// The op on all the elements or, for a sparse matrix, on its values.
template <class OpType>
Expr on_values(const char* op, const Expr& x) {
  const Expr variable = variable_of(x);
  const auto lower = [op](const Setting& setting, const Values& in) {
    group_of(setting.ctx, op);
    const Term& own = in[0].term;
    const Term all = own->members == 1 ? own : term::member_rows(own);
    const Term result = make_term<OpType>(Terms(1, all), all->rows, all->cols, Lineage{});
    return Value{term::regroup(result, own->members, own->rows, own->cols), in[0].support};
  };
  return from_variable(formula_of(x)->given, make_expr(op, shape_of(variable), Exprs(1, variable),
                                                       lower, Linearity::linear));
}

/// What the ops on the way from the active nodes to the results require.
Kinds kinds_in(const Ordered<Node>& graph, const std::vector<bool>& active, const Terms& results) {
  Kinds kinds(graph.size());
  std::vector<bool> reached(graph.size());                           // by a cotangent
  std::vector<std::pair<std::size_t, std::vector<bool>>> crossings;  // with their wanted inputs
  for (const Term& result : results) reached[graph.index(result)] = active[graph.index(result)];
  for (std::size_t k = graph.size(); k-- > 0;) {
    const Term& node = graph[k];
    if (!reached[k] || graph.arity(k) == 0) continue;
    const bool crosses = collective_of(node) != nullptr || op_as<Replicate>(node) != nullptr;
    if (crosses) crossings.emplace_back(k, std::vector<bool>(graph.arity(k)));
    for (std::size_t i = 0; i < graph.arity(k); ++i) {
      const std::size_t input = graph.input(k, i);
      if (!active[input] || !node->op->has_derivative(i)) continue;
      reached[input] = true;
      if (crosses) {
        crossings.back().second[i] = true;
      } else {
        kinds.unite(input, k);
      }
    }
  }

  for (const auto& [k, wanted] : crossings) {
    const Collective* op = collective_of(graph[k]);
    const char* name = graph[k]->op->name();
    const auto holdings =
        op != nullptr ? op->holdings(wanted) : std::vector(1, Holding::replicated);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (!wanted[i] || holdings[i] == Holding::either) continue;
      kinds.require(graph.input(k, i), holdings[i] == Holding::replicated, "an operand of ", name);
    }
    kinds.require(k, op != nullptr && op->gives_replicated(), "the result of ", name);
  }
  for (std::size_t k = 0; k < graph.size(); ++k) {
    if (reached[k] && term::is_variable(graph[k]))
      kinds.require(k, true, "a number as an argument");
  }
  return kinds;
}

}  // namespace

std::vector<Holding> holdings_in_residual(const Term& residual, const Term& unknown,
                                          const Terms& parameters) {
  Terms variables = parameters;
  variables.push_back(unknown);
  Terms all = variables;
  all.push_back(residual);
  const Ordered<Node> graph(all);
  const auto passes = [](const Node& x, std::size_t input) { return x.op->has_derivative(input); };
  Kinds kinds = kinds_in(graph, graph.depending_on(variables, passes), {residual});
  kinds.require(graph.index(unknown), false, "the unknown of dist::find_root");
  kinds.require(graph.index(residual), false, "the residual of dist::find_root");
  std::vector<Holding> holdings;
  holdings.reserve(parameters.size());
  for (const Term& x : parameters) holdings.push_back(kinds.holding_of(graph.index(x)));
  return holdings;
}

void check_replication(const Ordered<Node>& graph, const std::vector<bool>& active,
                       const Terms& results, const Terms& seeds) {
  Kinds kinds = kinds_in(graph, active, results);
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (results[k]->size() == 1 && term::constant_value(seeds[k]))
      kinds.require(graph.index(results[k]), true, "the loss");
  }
}

}  // namespace spadix::detail

namespace spadix::dist {

using namespace detail;

Expr replicate(const Expr& x) { return on_values<Replicate>("dist::replicate", x); }

Expr sum_over_ranks(const Expr& x) {
  // The ranks' patterns may differ.
  return on_values<AllReduce>("dist::sum", to_dense(x));
}

Expr sum(const Expr& x) { return sum_over_ranks(spadix::sum(x)); }

Expr dot(const Expr& a, const Expr& b) {
  if (shape_of(a) == shape_of(b)) return dist::sum(conj_expr(a) * b);
  return make_expr(
      "dist::dot", {0, 1, 1}, {a, b},
      [a, b](const Setting&, const Values&) {
        check_same_shape("dist::dot", a, b);  // only now can the other ranks be told
        return Value{};
      },
      Linearity::own);
}

Expr norm(const Expr& x) {
  // As for spadix::norm, a power of two keeps the squares in range.
  const Expr scale = make_expr("dist::norm", {0, 1, 1}, Exprs(1, dist::sum(abs(x))),
                               [](const Setting&, const Values& in) {
                                 return Value{term::binade(in[0].term), {}};
                               });
  const Expr squares = dist::sum(square_of_modulus(x / scale));
  return as_modulus(scale * where(squares, sqrt(squares), 0), x, "dist::norm",
                    [](const Expr& a) { return dist::sum(square_of_modulus(a)); });
}

}  // namespace spadix::dist
