#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <spadix/formats/convert.hpp>
#include <spadix/io/matrix_market.hpp>

#include "common/views.hpp"
#include "job.hpp"

namespace perf {
namespace {

/// `fill(i, columns)` appends the columns of row i, in any order and with repeats.
template <class Fill>
Matrix generated(int rows, int cols, const Fill& fill) {
  std::vector<std::int64_t> offsets(1, 0);
  std::vector<int> columns;
  for (int i = 0; i < rows; ++i) {
    fill(i, columns);
    std::sort(columns.begin() + offsets.back(), columns.end());
    columns.erase(std::unique(columns.begin() + offsets.back(), columns.end()), columns.end());
    offsets.push_back(static_cast<std::int64_t>(columns.size()));
  }
  return {Exec(),
          rows,
          cols,
          example::to_view(offsets),
          example::to_view(columns),
          random_values<float>(offsets.back(), 0)};
}

/// 27 points on a cube.
Matrix stencil(double entries) {
  const int n = static_cast<int>(std::lround((std::cbrt(entries) + 2) / 3));
  return generated(n * n * n, n * n * n, [n](int i, std::vector<int>& columns) {
    for (int k = 0; k < 27; ++k) {
      const int x = i / (n * n) + k / 9 - 1;
      const int y = i / n % n + k / 3 % 3 - 1;
      const int z = i % n + k % 3 - 1;
      if (std::min({x, y, z}) >= 0 && std::max({x, y, z}) < n)
        columns.push_back((x * n + y) * n + z);
    }
  });
}

/// A directed graph with 20 edges a node on average, whose degrees in and out follow a power law
/// with exponent 2.5. The nodes are shuffled, so their numbers hold no locality.
Matrix power_law(double entries) {
  const int nodes = std::max(2, static_cast<int>(entries / 20));
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> uniform;
  std::vector<int> rank(nodes);
  std::iota(rank.begin(), rank.end(), 0);
  std::shuffle(rank.begin(), rank.end(), random);
  std::vector<int> node(nodes);
  for (int i = 0; i < nodes; ++i) node[rank[i]] = i;
  return generated(nodes, nodes, [&](int i, std::vector<int>& columns) {
    const double share = std::cbrt((rank[i] + 1.0) / nodes) - std::cbrt(1.0 * rank[i] / nodes);
    for (auto k = static_cast<int>(entries * share + uniform(random)); k > 0; --k) {
      const double u = uniform(random);
      columns.push_back(node[static_cast<int>(u * u * u * nodes)]);
    }
  });
}

/// 1,000 columns, of which each row has 1%.
Matrix counts(double entries) {
  constexpr int cols = 1000;
  std::mt19937_64 random(2);
  std::bernoulli_distribution is_stored(0.01);
  return generated(static_cast<int>(entries / 10), cols, [&](int, std::vector<int>& columns) {
    for (int j = 0; j < cols; ++j) {
      if (is_stored(random)) columns.push_back(j);
    }
  });
}

}  // namespace

Matrix load_matrix(const std::string& source) {
  const std::map<std::string, Matrix (*)(double)> generators{
      {"stencil", stencil}, {"power_law", power_law}, {"counts", counts}};
  const std::size_t colon = source.find(':');
  const auto found = generators.find(source.substr(0, colon));
  if (found != generators.end()) return found->second(std::stod(source.substr(colon + 1)));
  return spadix::coalesce(Exec(), spadix::read_matrix_market<Matrix>(Exec(), source));
}

template <class Scalar>
Kokkos::View<Scalar*> random_values(std::int64_t count, int seed, double low, double high) {
  // The view's own initialization places its pages with the threads that will use them.
  Kokkos::View<Scalar*> view("operand", count);
  const auto host = Kokkos::create_mirror_view(view);
  std::minstd_rand random(seed + 1);
  const double step = (high - low) / std::minstd_rand::max();
  std::generate_n(host.data(), count,
                  [&] { return static_cast<Scalar>(low + step * static_cast<double>(random())); });
  Kokkos::deep_copy(view, host);
  return view;
}
template Kokkos::View<float*> random_values(std::int64_t, int, double, double);
template Kokkos::View<double*> random_values(std::int64_t, int, double, double);

spadix::Dense<float> random_dense(std::int64_t rows, std::int64_t cols, int seed, double low,
                                  double high) {
  const auto flat = random_values<float>(rows * cols, seed, low, high);
  spadix::Dense<float> matrix("operand", rows, cols);
  Kokkos::deep_copy(matrix, spadix::Dense<float>(flat.data(), rows, cols));
  return matrix;
}

Job read_job(const std::string& path, bool as_csr) {
  const auto csr = [path] { return spadix::read_matrix_market<spadix::Csr<double>>(Exec(), path); };
  const auto coo = [path] { return spadix::read_matrix_market<spadix::Coo<double>>(Exec(), path); };
  Job job;
  job.routes.push_back({"spadix/read", [=] { return as_csr ? Call(csr) : Call(coo); }});
  job.results = [=] {
    if (as_csr) {
      const auto matrix = csr();
      return arrays_of<double>(matrix.row_offsets(), matrix);
    }
    const auto matrix = coo();
    return arrays_of<double>(matrix.row_indices(), matrix);
  };
  return job;
}

}  // namespace perf
