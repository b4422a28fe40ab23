// Classifies the nodes of a graph with two layers of graph convolution (Kipf and Welling, 2017) or
// of graph attention (Velickovic et al., 2018).
#include <cmath>
#include <cstdio>
#include <numeric>
#include <spadix/spadix.hpp>

#include "common/program.hpp"
#include "common/views.hpp"
#include "graph.hpp"

namespace graph_network {
namespace {

using namespace example;
using spadix::Expr;
using Exprs = std::vector<Expr>;

struct Settings {
  std::string folder;
  bool attention = false;
  int epochs = 200;
  std::int64_t seed = 0;
};

struct Model {
  std::vector<std::pair<std::int64_t, std::int64_t>> shapes;  // of the weights
  /// `drop` is dropout while training, and does nothing otherwise.
  std::function<Expr(const Exprs& weights, const std::function<Expr(const Expr&)>& drop)> logits;
};

Model convolution(const Graph& graph) {
  constexpr int hidden = 16;
  return {{{graph.features.cols(), hidden}, {hidden, graph.classes}},
          [&](const Exprs& w, const auto& drop) {
            const Expr H = relu(matmul(graph.adjacency, matmul(drop(graph.features), w[0])));
            return matmul(graph.adjacency, matmul(drop(H), w[1]));
          }};
}

Model attention(const Graph& graph) {
  constexpr std::int64_t heads = 4;
  constexpr std::int64_t width = 8;
  return {{{graph.features.cols(), heads * width},
           {heads * width, graph.classes},
           {width, 2 * heads},
           {graph.classes, 2}},
          [&](const Exprs& w, const auto& drop) {
            // An edge's score adds one number from each end. It is computed at the edges alone.
            const auto attend = [&](const Expr& H, const Expr& scorer) {
              const Expr ends = matmul(H, scorer);
              const Expr scores = spadix::stored::map(graph.adjacency, [&](const Expr& /*edges*/) {
                return leaky_relu(slice_columns(ends, 0, 1) + transpose(slice_columns(ends, 1, 2)),
                                  0.2);
              });
              return matmul(drop(spadix::stored::softmax(scores, 1)), H);
            };
            const Expr projected = matmul(drop(graph.features), w[0]);
            Exprs parts;
            for (std::int64_t k = 0; k < heads; ++k) {
              parts.push_back(attend(slice_columns(projected, k * width, (k + 1) * width),
                                     slice_columns(w[2], 2 * k, 2 * k + 2)));
            }
            const Expr H = concat_columns(parts);
            return attend(matmul(drop(where(H > 0, H, exp(H) - 1)), w[1]), w[3]);
          }};
}

Expr loss_on(const Nodes& nodes, const Expr& logits, const Expr& first_weights) {
  return cross_entropy(take_rows(logits, nodes.indices), nodes.labels) +
         5e-4 / 2 * sum(square(first_weights));
}

double accuracy_on(const Nodes& nodes, const Expr& logits) {
  const auto scores = on_host(spadix::evaluate<Dense>(Exec(), take_rows(logits, nodes.indices)));
  const auto labels = on_host(nodes.labels);
  double right = 0;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const float* row = &scores(i, 0);
    right += std::max_element(row, row + scores.extent(1)) - row == labels(i) ? 1 : 0;
  }
  return right / static_cast<double>(labels.size());
}

/// Whether the last loss is above the mean of the ten before it.
bool has_turned(const std::vector<double>& losses) {
  constexpr int window = 10;
  return losses.size() > window + 1 &&
         losses.back() > std::accumulate(losses.end() - window - 1, losses.end() - 1, 0.0) / window;
}

void train(const Settings& settings) {
  const Exec exec;
  const Graph graph = read_graph(settings.folder);
  std::printf("%ld nodes, %ld features, %d classes; %zu to train on, with graph %s\n",
              long{graph.features.rows()}, long{graph.features.cols()}, graph.classes,
              graph.train.indices.size(), settings.attention ? "attention" : "convolution");

  const Model model = settings.attention ? attention(graph) : convolution(graph);
  std::mt19937_64 random(settings.seed);
  std::vector<Dense> weights;
  for (const auto& [rows, cols] : model.shapes) {
    const float glorot = std::sqrt(6 / static_cast<float>(rows + cols));
    weights.push_back(
        random_matrix(rows, cols, std::uniform_real_distribution(-glorot, glorot), random));
  }

  const auto loss = spadix::value_and_grad(exec, [&](const Exprs& w) {
    return loss_on(graph.train,
                   model.logits(w, [&](const Expr& x) { return dropout(x, 0.5, random()); }), w[0]);
  });
  // An expression reads its operands when it is evaluated, so these follow the weights.
  const Expr logits =
      model.logits({weights.begin(), weights.end()}, [](const Expr& x) { return x; });
  const Expr validation_loss = loss_on(graph.validation, logits, weights[0]);

  spadix::Adam adam(exec, {0.01}, weights);
  std::vector<double> validation;
  const Training training(settings.epochs, [&](int /*epoch*/) -> std::optional<double> {
    if (has_turned(validation)) return std::nullopt;
    const auto [value, gradients] = loss(weights);
    adam.step(gradients);
    validation.push_back(
        checked("the validation loss", spadix::evaluate<double>(exec, validation_loss)));
    return value;
  });
  check_elements("the logits", spadix::evaluate<Dense>(exec, logits));  // an accuracy hides NaN
  std::printf("%d epochs; training loss %.4f, validation loss %.4f\n", training.steps,
              training.last_loss, validation.back());
  std::printf("test_accuracy=%.4f ms_per_epoch=%.3f\n", accuracy_on(graph.test, logits),
              training.ms_per_step);
}

}  // namespace
}  // namespace graph_network

int main(int argc, char** argv) {
  graph_network::Settings s;
  const example::Program program{
      "gcn",
      "Classifies the nodes of a graph with a two-layer graph network.",
      "test_accuracy=... ms_per_epoch=...",
      {{"DIR", &s.folder,
        "A folder with adjacency, features, labels (from 0) and split (1 train, 2 validation, 3 "
        "test, 0 unused), each as NAME.mtx or NAME.mtx.gz"},
       {"--attention", &s.attention, "Graph attention in place of convolution"},
       {"--epochs", &s.epochs, "At most this many; it stops when the validation loss turns up"},
       {"--seed", &s.seed, "Seeds the weights and the dropout"}}};
  return example::run(program, argc, argv, [&] { graph_network::train(s); });
}
