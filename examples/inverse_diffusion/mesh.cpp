#include "mesh.hpp"

#include <cmath>

#include "common/entries.hpp"

namespace inverse_diffusion {
namespace {

using namespace example;

double bump(double x, double y, double width) {
  return std::exp(-(x * x + y * y) / (width * width));
}

spadix::Dense<double> make_loads(int n) {
  spadix::Dense<double> loads("loads", std::int64_t{n + 1} * (n + 1), 2);
  const auto host = Kokkos::create_mirror_view(loads);
  for (int node = 0; node < host.extent_int(0); ++node) {
    const int row = node / (n + 1);
    const double x = 1.0 * (node % (n + 1)) / n;
    const double y = 1.0 * row / n;
    host(node, 0) = std::sin(2 * M_PI * x) / n / n;
    host(node, 1) = std::sin(2 * M_PI * y) / n / n;
  }
  Kokkos::deep_copy(loads, host);
  return loads;
}

Kokkos::View<int*> list_nodes(int n, bool on_edge) {
  std::vector<int> nodes;
  for (int i = 0; i <= n; ++i) {
    for (int j = 0; j <= n; ++j) {
      if ((i % n == 0 || j % n == 0) == on_edge) nodes.push_back(i * (n + 1) + j);
    }
  }
  return to_view(nodes);
}

spadix::Coo<double> make_differences(int side) {
  Entries entries;
  int count = 0;
  for (int node = 0; node < side * side; ++node) {
    for (const int step : {1, side}) {
      if (step == 1 ? node % side == side - 1 : node / side == side - 1) continue;
      entries.add(count, node, -1);
      entries.add(count++, node + step, 1);
    }
  }
  return entries.matrix(count, std::int64_t{side} * side);
}

}  // namespace

Mesh::Mesh(int n) : loads(make_loads(n)) {
  const int side = std::min(n, 32) + 1;
  Entries local;
  Entries weights;
  std::vector<double> truth;
  for (int k = 0; k < n * n; ++k) {
    const int i = k / n;
    const int j = k % n;
    const auto node = [&](int corner) { return (i + corner / 2) * (n + 1) + j + corner % 2; };
    const double x = (j + 0.5) / n;
    const double y = (i + 0.5) / n;
    truth.push_back(1.2 * bump(x - 0.3, y - 0.65, 0.15) - bump(x - 0.68, (y - 0.35) / 1.6, 0.11));

    const double u = x * (side - 1);
    const double v = y * (side - 1);
    for (int a = 0; a < 4; ++a) {  // a corner: bit 0 steps in x, and bit 1 in y
      const int column = static_cast<int>(u) + a % 2;
      const int row = static_cast<int>(v) + a / 2;
      weights.add(k, row * side + column, (1 - std::abs(u - column)) * (1 - std::abs(v - row)));
      for (int b = 0; b < 4; ++b)
        local.add(node(a), node(b), (a == b ? 4 : a + b == 3 ? -2 : -1) / 6.0);
    }
  }
  stiffness = local.matrix(loads.extent_int(0), loads.extent_int(0));
  cell = to_view(std::vector(local.values.begin(), local.values.begin() + 16));
  edge = list_nodes(n, true);
  inner = list_nodes(n, false);
  interpolation = weights.matrix(std::int64_t{n} * n, std::int64_t{side} * side);
  differences = make_differences(side);
  true_log_kappa = to_view(truth);
}

}  // namespace inverse_diffusion
