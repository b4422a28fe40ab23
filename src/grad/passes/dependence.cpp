#include <spadix/error.hpp>
#include <spadix/grad/passes/dependence.hpp>
#include <spadix/grad/passes/element_graph.hpp>

namespace spadix::detail {
namespace {

Offset elements_in(const TensorType& x) { return x.members * x.rows * x.cols; }

/// The nodes on a path of derivatives from x to the graph's root.
std::vector<bool> on_paths_from(const Ordered<Node>& graph, const Term& x) {
  const auto counts = [](const Node& node, std::size_t i) { return node.op->has_derivative(i); };
  const std::vector<bool> depends = graph.depending_on({x}, counts);
  std::vector<bool> on_path(graph.size());
  on_path.back() = depends.back();
  for (std::size_t k = graph.size(); k-- > 0;) {
    for (std::size_t i = 0; on_path[k] && i < graph.arity(k); ++i) {
      if (depends[graph.input(k, i)] && counts(*graph[k], i)) on_path[graph.input(k, i)] = true;
    }
  }
  return on_path;
}

/// What the elements of `result`, an output of `node` or that itself, get from one input, whose
/// vertex is `below`.
ElementGraph::Id through_input(ElementGraph& elements, const Node& result, const Node& node,
                               std::size_t input, ElementGraph::Id below) {
  const bool is_across = (codes(node.op->code) & across_members) != 0;
  const auto as_seen = [&](const TensorType& x) {
    return is_across ? TensorType{x.scalar, 1, elements_in(x)} : x;
  };
  const TensorType to = as_seen(*node.inputs[input]);
  const TensorType from = as_seen(result);
  Reach reach(node.op->name(), from, to,
              &result == &node ? 0 : static_cast<const OutputOp&>(*result.op).index);
  node.op->tell_reach(node, input, reach);

  const ElementGraph::Cause cause{reach.name, reach.remedy};
  std::vector<Link> links = reach.links();
  for (auto link = links.rbegin(); link != links.rend(); ++link) {
    link->members = to.members;
    below = elements.linked(*link, below, cause);
  }
  if (from.members == to.members) return below;
  // One of the two has a single member, which stands for all of the other's.
  const Link to_one =
      Link::to_lines(from.members * to.members, from.rows * from.cols, {true, false});
  return elements.linked(to.members == 1 ? to_one : to_one.inverse(), below, cause);
}

}  // namespace

Support dependence_of(const Setting& setting, const char* op, const Term& y, const Term& x) {
  if (std::max(y->size(), x->size()) > static_cast<double>(max_extent)) {
    fail(op, "the function has ", y->size(), " results and ", x->size(),
         " variables, but a sparse matrix has at most ", max_extent, " rows and columns");
  }
  const Ordered<Node> graph({y}, [&](const Node& node) {
    return node.height <= x->height || !node.contains(codes(x->op->code));
  });
  const std::vector<bool> on_path = on_paths_from(graph, x);

  ElementGraph elements(elements_in(*x));
  std::vector<ElementGraph::Id> vertices(graph.size(), ElementGraph::variable);
  for (std::size_t k = 0; k < graph.size(); ++k) {
    if (!on_path[k] || graph[k] == x || !graph[k]->outputs.empty()) continue;
    const std::size_t maker = graph[k]->op->kind == Op::Kind::output ? graph.input(k, 0) : k;
    const Node& node = *graph[maker];
    if (node.is(Code::collective)) {
      fail(op, "the function calls ", node.op->name(),
           ", which reads other ranks, but a pattern is found on one rank alone");
    }
    bool is_first = true;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const std::size_t input = graph.input(maker, i);
      if (!on_path[input] || !node.op->has_derivative(i)) continue;
      const ElementGraph::Id own = through_input(elements, *graph[k], node, i, vertices[input]);
      vertices[k] = is_first ? own : elements.joined(vertices[k], own);
      is_first = false;
    }
  }

  ElementGraph::Id result = vertices.back();
  if (!on_path.back()) {
    // Through a set without items.
    result = elements.linked(Link::strided(0, 0, {elements_in(*x), 0, 0, 0}), result, {op});
    result =
        elements.linked(Link::strided(0, 0, {elements_in(*y), 0, 0, 0}).inverse(), result, {op});
  }
  return setting.patterns->described(setting.ctx, elements.description(result),
                                     [&] { return elements.pattern(setting, op, result); });
}

}  // namespace spadix::detail
