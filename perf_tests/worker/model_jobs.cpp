// Whole losses, as a user writes them.
#include <spadix/spadix.hpp>

#include "common/views.hpp"
#include "graph_network/graph.hpp"
#include "job.hpp"

namespace perf {
namespace {

using spadix::Expr;
using Dense = spadix::Dense<float>;

Dense random_dense(std::int64_t rows, std::int64_t cols, int seed, double low, double high) {
  const auto flat = random_values<float>(rows * cols, seed, low, high);
  Dense matrix("operand", rows, cols);
  Kokkos::deep_copy(matrix, Dense(flat.data(), rows, cols));
  return matrix;
}

Array numbers(const Kokkos::View<int*>& integers) {
  const Kokkos::View<float*> converted("numbers", integers.size());
  Kokkos::deep_copy(converted, integers);
  return stored(converted);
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
          const Expr logits = matmul(graph.adjacency, matmul(H, w1));
          return cross_entropy(take_rows(logits, graph.train.indices), graph.train.labels) +
                 5e-4 / 2 * sum(square(w0));
        });
  };
  Job job;
  job.patterns = {{"A", graph.adjacency}, {"X", graph.features}};
  job.inputs = {{"adjacency", stored(graph.adjacency)},  {"features", stored(graph.features)},
                {"w0", stored(start().first)},           {"w1", stored(start().second)},
                {"nodes", numbers(graph.train.indices)}, {"labels", numbers(graph.train.labels)}};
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
