// Whole losses, as a user writes them.
#include <spadix/spadix.hpp>

#include "common/views.hpp"
#include "graph_network/models.hpp"
#include "job.hpp"

namespace perf {
namespace {

using spadix::Expr;
using Dense = spadix::Dense<float>;

/// What a peer needs of a graph.
Job graph_job(const graph_network::Graph& graph) {
  Job job;
  job.patterns = {{"A", graph.adjacency}, {"X", graph.features}};
  job.inputs = {{"adjacency", stored(graph.adjacency)},
                {"features", stored(graph.features)},
                {"nodes", numbers(graph.train.indices)},
                {"labels", numbers(graph.train.labels)}};
  return job;
}

Expr training_loss(const graph_network::Graph& graph, const Expr& logits, const Expr& w0) {
  return loss_on(graph.train, logits) + 5e-4 / 2 * sum(square(w0));
}

/// Attention without batches: each head is a slice of columns.
Expr attention_logits(const graph_network::Graph& graph, const std::vector<Expr>& w,
                      const graph_network::Drop& drop) {
  const std::int64_t heads = 4;
  const std::int64_t head_width = 8;
  const auto attend = [&](const Expr& H, const Expr& scorer) {
    const Expr ends = matmul(H, scorer);
    const Expr scores = spadix::stored::map(graph.adjacency, [&](const Expr& /*edges*/) {
      return leaky_relu(slice_columns(ends, 0, 1) + transpose(slice_columns(ends, 1, 2)), 0.2);
    });
    return matmul(drop(spadix::stored::softmax(scores, 1)), H);
  };
  const Expr projected = matmul(drop(graph.features), w[0]);
  std::vector<Expr> parts;
  parts.reserve(heads);
  for (std::int64_t k = 0; k < heads; ++k) {
    parts.push_back(attend(slice_columns(projected, k * head_width, (k + 1) * head_width),
                           slice_columns(w[2], 2 * k, 2 * k + 2)));
  }
  const Expr H = concat_columns(parts);
  return attend(matmul(drop(where(H > 0, H, exp(H) - 1)), w[1]), w[3]);
}

/// A step of Adam, with the shapes, the dropout and the learning rate of `model`.
Job attention_step(const graph_network::Graph& graph, const graph_network::Model& model) {
  const auto start = [shapes = model.shapes, biases = model.biases] {
    const double sizes[] = {0.06, 0.4, 0.6, 0.8};
    std::vector<Dense> weights;
    weights.reserve(shapes.size() + biases.size());
    for (int k = 0; k < 4; ++k) {
      weights.push_back(
          random_dense(shapes[k].first, shapes[k].second, k + 1, -sizes[k], sizes[k]));
    }
    for (const std::int64_t length : biases)
      weights.push_back(random_dense(1, length, 5, -0.1, 0.1));
    return weights;
  };
  const auto gradient = [nodes = graph.train, model](double rate) {
    return spadix::value_and_grad(
        instance(), [nodes, model, rate, seed = 0U](const std::vector<Expr>& w) mutable {
          const auto drop = [&](const Expr& x) { return dropout(x, rate, ++seed); };
          return loss_on(nodes, model.logits(w, drop)) + model.penalty(w);
        });
  };
  const auto named = [](const std::string& prefix, const std::vector<Dense>& matrices) {
    Arrays arrays;
    for (std::size_t k = 0; k < matrices.size(); ++k)
      arrays[prefix + std::to_string(k)] = stored(matrices[k]);
    return arrays;
  };
  Job job = graph_job(graph);
  job.inputs.merge(named("w", start()));
  job.results = [=] {
    const auto [loss, gradients] = gradient(0)(start());
    return Outcome<float>{loss, named("d", gradients)}.all();
  };
  job.routes.push_back({"spadix/epoch", [=]() -> Call {
                          const auto w = start();
                          const auto adam = std::make_shared<spadix::Adam>(
                              instance(), spadix::AdamOptions{model.learning_rate}, w);
                          return [w, adam, f = gradient(model.dropout)] {
                            adam->step(std::get<1>(f(w)));
                          };
                        }});
  return job;
}

}  // namespace

Job likelihood_job(const Matrix& counts, int rank) {
  const Matrix T = counts.with_values(random_values<float>(counts.nnz(), 1, 1, 5));
  const Dense phi = random_dense(T.rows(), rank, 2, 0.1, 1);
  const Dense theta = random_dense(rank, T.cols(), 3, 0.1, 1);
  const auto last = std::make_shared<Outcome<float>>();
  Job job;
  job.patterns["T"] = T;
  job.inputs = {{"values", stored(T)}, {"phi", stored(phi)}, {"theta", stored(theta)}};
  job.results = [last] { return last->all(); };
  job.routes.push_back({"spadix/as_written", [=]() -> Call {
                          const auto f =
                              spadix::value_and_grad(instance(), [T](const Expr& p, const Expr& t) {
                                return -sum(T * log(matmul(p, t) + 1e-9));
                              });
                          return [=] {
                            last->gradients.clear();
                            const auto [loss, dphi, dtheta] = f(phi, theta);
                            *last = {loss, {{"dphi", stored(dphi)}, {"dtheta", stored(dtheta)}}};
                          };
                        }});
  return job;
}

Job graph_network_job(const std::string& folder) {
  constexpr int hidden = 16;
  const graph_network::Graph graph = graph_network::read_graph(folder);
  const auto start = [graph] {
    return std::pair(random_dense(graph.features.cols(), hidden, 1, -0.06, 0.06),
                     random_dense(hidden, graph.classes, 2, -0.5, 0.5));
  };
  const auto gradient = [graph](double rate) {
    return spadix::value_and_grad(
        instance(), [graph, rate, seed = 0U](const Expr& w0, const Expr& w1) mutable {
          const Expr X = dropout(Expr(graph.features), rate, ++seed);
          const Expr H = dropout(relu(matmul(graph.adjacency, matmul(X, w0))), rate, ++seed);
          return training_loss(graph, matmul(graph.adjacency, matmul(H, w1)), w0);
        });
  };
  Job job = graph_job(graph);
  job.inputs.insert({{"w0", stored(start().first)}, {"w1", stored(start().second)}});
  // Libraries draw different masks, so they are compared without dropout.
  job.results = [=] {
    const auto [loss, d0, d1] = std::apply(gradient(0), start());
    return Arrays{{"loss", stored_number(loss)}, {"d0", stored(d0)}, {"d1", stored(d1)}};
  };
  job.routes.push_back({"spadix/epoch", [=]() -> Call {
                          const auto w = start();
                          const auto adam = std::make_shared<spadix::Adam>(
                              instance(), spadix::AdamOptions{0.01}, w.first, w.second);
                          return [w, adam, f = gradient(0.5)] {
                            const auto [loss, d0, d1] = f(w.first, w.second);
                            adam->step(d0, d1);
                          };
                        }});
  return job;
}

Job attention_job(const std::string& folder) {
  const graph_network::Graph graph = graph_network::read_graph(folder);
  const auto logits = [graph](const std::vector<Expr>& w, const graph_network::Drop& drop) {
    return attention_logits(graph, w, drop);
  };
  const auto penalty = [](const std::vector<Expr>& w) { return 5e-4 / 2 * sum(square(w[0])); };
  return attention_step(graph, {attention(graph, 4).shapes, {}, logits, penalty, 0.5, 0.01});
}

Job heads_job(const std::string& folder, int heads) {
  const graph_network::Graph graph = graph_network::read_graph(folder);
  return attention_step(graph, attention(graph, heads));
}

Job overhead_job() {
  constexpr int layers = 25;
  const Matrix shape = load_matrix("stencil:64");
  const Matrix A = shape.with_values(random_values<float>(shape.nnz(), 1, -0.4, 0.4));
  const Dense x = random_dense(A.cols(), 1, 2, -1, 1);
  const Dense b = random_dense(A.cols(), 1, 3, -0.1, 0.1);
  const auto last = std::make_shared<Outcome<float>>();
  Job job;
  job.ops = 4 * layers + 1;
  job.patterns["A"] = A;
  job.inputs = {{"values", stored(A)}, {"x", stored(x)}, {"b", stored(b)}};
  job.results = [last] { return last->all(); };
  const auto model = [A, b](Expr y) {
    const Expr matrix = A;
    const Expr bias = b;
    for (int k = 0; k < layers; ++k) y = tanh(matmul(matrix, y) + bias) + y;
    return sum(y);
  };
  job.routes.push_back({"spadix/value_and_grad", [=]() -> Call {
                          return [x, last, f = spadix::value_and_grad(instance(), model)] {
                            last->gradients.clear();
                            const auto [loss, dx] = f(x);
                            last->loss = loss;
                            last->gradients["dx"] = stored(dx);
                          };
                        }});
  job.routes.push_back({"forward/evaluate", [=] {
                          return Call([=] { spadix::evaluate<float>(instance(), model(x)); });
                        }});
  return job;
}

}  // namespace perf
