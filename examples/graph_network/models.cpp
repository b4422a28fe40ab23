#include "models.hpp"

#include <spadix/spadix.hpp>

namespace graph_network {
namespace {

using spadix::Expr;

Expr decay(const Expr& weights) { return 5e-4 / 2 * sum(square(weights)); }

/// H is nodes x width and `scorer` is width x 2, or each is a batch with a member for each head.
Expr attend(const Graph& graph, const Expr& H, const Expr& scorer, const Drop& drop) {
  // An edge's score adds one number from each end. It is computed at the edges alone.
  const Expr ends = matmul(H, scorer);
  const Expr scores = spadix::stored::map(graph.adjacency, [&](const Expr& /*edges*/) {
    return leaky_relu(slice_columns(ends, 0, 1) + transpose(slice_columns(ends, 1, 2)), 0.2);
  });
  const Expr coefficients = drop(spadix::stored::softmax(scores, -1));
  return matmul(coefficients, drop(H));
}

}  // namespace

Model convolution(const Graph& graph) {
  constexpr int hidden = 16;
  const auto logits = [graph](const Exprs& w, const Drop& drop) {
    const Expr H = relu(matmul(graph.adjacency, matmul(drop(graph.features), w[0])));
    return matmul(graph.adjacency, matmul(drop(H), w[1]));
  };
  const auto penalty = [](const Exprs& w) { return decay(w[0]); };
  return {
      {{graph.features.cols(), hidden}, {hidden, graph.classes}}, {}, logits, penalty, 0.5, 0.01};
}

Model attention(const Graph& graph, std::int64_t heads) {
  const std::int64_t width = 8;
  const auto logits = [graph, heads, width](const Exprs& w, const Drop& drop) {
    const std::int64_t nodes = graph.features.rows();
    // From the heads side by side to a batch of them.
    const auto by_head = [&](const Expr& x, std::int64_t rows) {
      return permute(reshape(x, {rows, heads, -1}), {1, 0, 2});
    };
    const Expr projected = by_head(matmul(drop(graph.features), w[0]), nodes);
    const Expr attended = attend(graph, projected, by_head(w[2], width), drop);
    const Expr H = elu(reshape(permute(attended, {1, 0, 2}), {nodes, -1}) + w[4]);
    return attend(graph, matmul(drop(H), w[1]), w[3], drop) + w[5];
  };
  const auto penalty = [](const Exprs& w) {
    Expr total = 0;
    for (const Expr& weights : w) total += decay(weights);
    return total;
  };
  return {{{graph.features.cols(), heads * width},
           {heads * width, graph.classes},
           {width, 2 * heads},
           {graph.classes, 2}},
          {heads * width, graph.classes},
          logits,
          penalty,
          0.6,
          0.005};
}

Expr loss_on(const Nodes& nodes, const Expr& logits) {
  return cross_entropy(take_rows(logits, nodes.indices), nodes.labels);
}

}  // namespace graph_network
