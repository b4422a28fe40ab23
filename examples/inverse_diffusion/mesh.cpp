#include "mesh.hpp"

#include <cmath>

#include "common/views.hpp"

namespace inverse_diffusion {
namespace {

using namespace example;

struct Entries {
  void add(int row, int column, double value) {
    rows.push_back(row);
    columns.push_back(column);
    values.push_back(value);
  }
  spadix::Coo<double> matrix(std::int64_t height, std::int64_t width) const {
    return {Exec(), height, width, to_view(rows), to_view(columns), to_view(values)};
  }

  std::vector<int> rows;
  std::vector<int> columns;
  std::vector<double> values;
};

double bump(double x, double y, double width) {
  return std::exp(-(x * x + y * y) / (width * width));
}

spadix::Dense<double> make_loads(int n) {
  spadix::Dense<double> loads("loads", std::int64_t{n - 1} * (n - 1), 2);
  const auto host = Kokkos::create_mirror_view(loads);
  for (int node = 0; node < host.extent_int(0); ++node) {
    const int row = node / (n - 1);
    const double x = (node % (n - 1) + 1.0) / n;
    const double y = (row + 1.0) / n;
    host(node, 0) = std::sin(2 * M_PI * x) / n / n;
    host(node, 1) = std::sin(2 * M_PI * y) / n / n;
  }
  Kokkos::deep_copy(loads, host);
  return loads;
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
  const auto unknown = [n](int i, int j) {
    return i > 0 && i < n && j > 0 && j < n ? (i - 1) * (n - 1) + j - 1 : -1;
  };
  Entries local;
  Entries weights;
  std::vector<int> cells;
  std::vector<double> truth;
  for (int cell = 0; cell < n * n; ++cell) {
    const int i = cell / n;
    const int j = cell % n;
    const double x = (j + 0.5) / n;
    const double y = (i + 0.5) / n;
    truth.push_back(1.2 * bump(x - 0.3, y - 0.65, 0.15) - bump(x - 0.68, (y - 0.35) / 1.6, 0.11));

    const double u = x * (side - 1);
    const double v = y * (side - 1);
    for (int a = 0; a < 4; ++a) {  // a corner: bit 0 steps in x, and bit 1 in y
      const int column = static_cast<int>(u) + a % 2;
      const int row = static_cast<int>(v) + a / 2;
      weights.add(cell, row * side + column, (1 - std::abs(u - column)) * (1 - std::abs(v - row)));
      for (int b = 0; b < 4; ++b) {
        const int from = unknown(i + a / 2, j + a % 2);
        const int to = unknown(i + b / 2, j + b % 2);
        if (from < 0 || to < 0) continue;
        local.add(from, to, (a == b ? 4 : a + b == 3 ? -2 : -1) / 6.0);
        cells.push_back(cell);
      }
    }
  }
  stiffness = local.matrix(loads.extent_int(0), loads.extent_int(0));
  cell_of_entry = to_view(cells);
  interpolation = weights.matrix(std::int64_t{n} * n, std::int64_t{side} * side);
  differences = make_differences(side);
  true_log_kappa = to_view(truth);
}

}  // namespace inverse_diffusion
