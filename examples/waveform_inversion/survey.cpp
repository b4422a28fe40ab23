#include "survey.hpp"

#include <cmath>
#include <spadix/spadix.hpp>

#include "common/entries.hpp"

namespace waveform_inversion {
namespace {

using namespace example;

/// 1 inside and 0 outside, with a soft rim.
double disc(double x, double y, double radius) {
  return 0.5 - 0.5 * std::tanh((std::hypot(x, y) - radius) / 0.03);
}

/// Row k picks the cell at the angle of (k + shift) / count turns.
spadix::Coo<double> on_circle(int n, int count, double shift) {
  Entries entries;
  for (int k = 0; k < count; ++k) {
    const double angle = 2 * M_PI * (k + shift) / count;
    const auto cell = [n](double offset) { return static_cast<int>(n * (0.5 + 0.45 * offset)); };
    entries.add(k, cell(std::sin(angle)) * n + cell(std::cos(angle)), 1);
  }
  return entries.matrix(count, std::int64_t{n} * n);
}

}  // namespace

Survey::Survey(int n)
    : sources(spadix::evaluate<Matrix>(Exec(), to_dense(spadix::transpose(on_circle(n, 8, 0))))),
      receivers(on_circle(n, 48, 0.5)) {
  const double h = 1.0 / n;
  Entries entries;
  std::vector<double> areas;
  std::vector<double> walls;
  std::vector<double> truth;
  for (int cell = 0; cell < n * n; ++cell) {
    const int i = cell / n;
    const int j = cell % n;
    int neighbours = 0;
    for (const auto& [row, column] : {std::pair{i - 1, j}, {i, j - 1}, {i, j + 1}, {i + 1, j}}) {
      if (row < 0 || row >= n || column < 0 || column >= n) continue;
      entries.add(cell, row * n + column, -1);
      ++neighbours;
    }
    areas.resize(entries.values.size());
    walls.resize(entries.values.size());
    entries.add(cell, cell, neighbours);
    areas.push_back(h * h);
    walls.push_back((4 - neighbours) * h);

    const double x = (j + 0.5) * h;
    const double y = (i + 0.5) * h;
    truth.push_back(0.15 * disc(x - 0.38, y - 0.62, 0.13) -
                    0.12 * disc(x - 0.65, (y - 0.4) / 1.8, 0.08));
  }
  stiffness = entries.matrix(std::int64_t{n} * n, std::int64_t{n} * n);
  area = to_view(areas);
  wall = to_view(walls);
  true_log_speed = to_view(truth);
}

}  // namespace waveform_inversion
