#pragma once

#include <functional>
#include <spadix/grad/expr.hpp>
#include <vector>

#include "graph.hpp"

namespace graph_network {

using Exprs = std::vector<spadix::Expr>;
/// Dropout while training. Otherwise it does nothing.
using Drop = std::function<spadix::Expr(const spadix::Expr&)>;

struct Model {
  std::vector<std::pair<std::int64_t, std::int64_t>> shapes;  // of the weights
  std::vector<std::int64_t> biases;  // the lengths of rows that follow them, and start at 0
  std::function<spadix::Expr(const Exprs& weights, const Drop& drop)> logits;
  std::function<spadix::Expr(const Exprs& weights)> penalty;
  double dropout;
  double learning_rate;
};

/// Two layers of graph convolution (Kipf and Welling, 2017).
Model convolution(const Graph& graph);
/// Two layers of graph attention (Velickovic et al., 2018). The second has one head.
Model attention(const Graph& graph, std::int64_t heads);

spadix::Expr loss_on(const Nodes& nodes, const spadix::Expr& logits);

}  // namespace graph_network
