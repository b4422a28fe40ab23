#include "systems.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <tuple>

namespace test::systems {
namespace {

void append(System& a, int column, double value) {
  a.columns.push_back(column);
  a.values.push_back(value);
}

void end_row(System& a) {
  a.offsets.push_back(static_cast<std::int64_t>(a.columns.size()));
  ++a.rows;
}

/// weights(x, y) gives the neighbours south and west, the point itself, and east and north.
template <class Weights>
System five_points(int side, const Weights& weights) {
  System a;
  for (int i = 0; i < side * side; ++i) {
    const int x = i % side;
    const int y = i / side;
    const std::array<double, 5> w = weights((x + 1.0) / (side + 1), (y + 1.0) / (side + 1));
    if (y > 0) append(a, i - side, w[0]);
    if (x > 0) append(a, i - 1, w[1]);
    append(a, i, w[2]);
    if (x + 1 < side) append(a, i + 1, w[3]);
    if (y + 1 < side) append(a, i + side, w[4]);
    end_row(a);
  }
  return a;
}

double conductivity(Coefficient coefficient, int dimensions, const std::array<double, 3>& at) {
  if (coefficient == Coefficient::constant) return 1;
  if (coefficient == Coefficient::smooth)
    return std::exp(2 * std::sin(7 * at[0]) * std::cos(5 * at[1]) * std::cos(3 * at[2]));
  const auto is_inside = [](double t) { return std::abs(std::fmod(4 * t, 1.0) - 0.5) < 0.25; };
  return std::all_of(at.begin(), at.begin() + dimensions, is_inside) ? 1e4 : 1;
}

/// Between unknown i of corner a and unknown j of corner b of the unit element. A corner's bits are
/// its coordinates.
double element_stiffness(int dimensions, int a, int i, int b, int j) {
  // The integral of the derivatives of the two shape functions along s and along t.
  const auto integral = [&](int s, int t) {
    double product = 1;
    for (int axis = 0; axis < dimensions; ++axis) {
      const double slope_a = (a >> axis & 1) != 0 ? 1 : -1;
      const double slope_b = (b >> axis & 1) != 0 ? 1 : -1;
      product *= axis == s && axis == t ? slope_a * slope_b
                 : axis == s            ? slope_a / 2
                 : axis == t            ? slope_b / 2
                 : slope_a == slope_b   ? 1.0 / 3
                                        : 1.0 / 6;
    }
    return product;
  };
  constexpr double poisson = 0.3;
  constexpr double mu = 0.5 / (1 + poisson);
  constexpr double lambda = 2 * mu * poisson / (1 - 2 * poisson);
  double sum = lambda * integral(i, j) + mu * integral(j, i);
  for (int axis = 0; i == j && axis < dimensions; ++axis) sum += mu * integral(axis, axis);
  return sum;
}

}  // namespace

std::vector<double> System::times(const std::vector<double>& x, bool transposed) const {
  std::vector<double> y(rows);
  for (int i = 0; i < rows; ++i) {
    for (auto p = offsets[i]; p < offsets[i + 1]; ++p)
      y[transposed ? columns[p] : i] += values[p] * x[transposed ? i : columns[p]];
  }
  return y;
}

double System::residual(const std::vector<double>& b, const std::vector<double>& x,
                        bool transposed) const {
  const std::vector<double> y = times(x, transposed);
  double missed = 0;
  for (int i = 0; i < rows; ++i) missed += (b[i] - y[i]) * (b[i] - y[i]);
  return std::sqrt(missed / std::inner_product(b.begin(), b.end(), b.begin(), 0.0));
}

System from_entries(int rows, std::vector<Entry> entries) {
  std::stable_sort(entries.begin(), entries.end(), [](const Entry& x, const Entry& y) {
    return std::tie(x.row, x.column) < std::tie(y.row, y.column);
  });
  System a;
  for (auto entry = entries.begin(); a.rows < rows; end_row(a)) {
    for (int last = -1; entry != entries.end() && entry->row == a.rows; last = entry++->column) {
      if (entry->column != last) append(a, entry->column, 0);
      a.values.back() += entry->value;
    }
  }
  return a;
}

System diffusion(int dimensions, int side, Coefficient coefficient, Boundary boundary) {
  const std::array<int, 3> steps{1, side, side * side};
  std::vector<double> k(static_cast<std::size_t>(side) * steps[dimensions - 1]);
  const auto cells = static_cast<int>(k.size());
  for (int i = 0; i < cells; ++i) {
    std::array<double, 3> at{};
    for (int axis = 0; axis < dimensions; ++axis) at[axis] = (i / steps[axis] % side + 0.5) / side;
    k[i] = conductivity(coefficient, dimensions, at);
  }
  System a;
  for (int i = 0; i < cells; ++i) {
    double diagonal = 0;
    const auto add_face = [&](int axis, int direction) {
      const int place = i / steps[axis] % side + direction;
      const int j = i + direction * steps[axis];
      if (place >= 0 && place < side) {
        append(a, j, -2 * (k[i] * k[j]) / (k[i] + k[j]));
        diagonal -= a.values.back();
      } else if (boundary == Boundary::dirichlet) {
        diagonal += 2 * k[i];
      }
    };
    for (int axis = dimensions; axis-- > 0;) add_face(axis, -1);
    const std::size_t own = a.values.size();
    append(a, i, 0);
    for (int axis = 0; axis < dimensions; ++axis) add_face(axis, 1);
    a.values[own] = diagonal;
    end_row(a);
  }
  return a;
}

System anisotropic(int side, double ratio) {
  return five_points(side, [&](double, double) {
    return std::array<double, 5>{-ratio, -1, 2 + 2 * ratio, -1, -ratio};
  });
}

Elasticity elasticity(int nx, int ny, int nz) {
  const int dimensions = nz > 0 ? 3 : 2;
  const int corners = 1 << dimensions;
  std::vector<double> local;
  for (int k = 0; k < corners * corners * 9; ++k) {
    const int pair = k / 9;
    local.push_back(
        element_stiffness(dimensions, pair / corners, k / 3 % 3, pair % corners, k % 3));
  }
  const std::array<int, 3> last{nx, ny, nz};
  // The sum over the elements that have both nodes.
  const auto coupling = [&](const std::array<int, 3>& p, int i, const std::array<int, 3>& q,
                            int j) {
    double sum = 0;
    for (int a = 0; a < corners; ++a) {
      int b = 0;
      for (int axis = 0; axis < dimensions && b >= 0; ++axis) {
        const int origin = p[axis] - (a >> axis & 1);
        const int bit = q[axis] - origin;
        b = origin >= 0 && origin < last[axis] && bit >= 0 && bit <= 1 ? b | bit << axis : -1;
      }
      if (b >= 0) sum += local[(a * corners + b) * 9 + i * 3 + j];
    }
    return sum;
  };

  Elasticity body{{}, {}, dimensions == 3 ? 6 : 3};
  for (int row = 0; row < dimensions * nx * (ny + 1) * (nz + 1); ++row) {
    const int node = row / dimensions;
    const int i = row % dimensions;
    const std::array<int, 3> p{node % nx + 1, node / nx % (ny + 1), node / nx / (ny + 1)};
    for (int near = 0; near < 27; ++near) {
      const std::array<int, 3> q{p[0] + near % 3 - 1, p[1] + near / 3 % 3 - 1, p[2] + near / 9 - 1};
      if (q[0] < 1 || q[0] > nx || q[1] < 0 || q[1] > ny || q[2] < 0 || q[2] > nz) continue;
      const int other = q[0] - 1 + nx * (q[1] + (ny + 1) * q[2]);
      for (int j = 0; j < dimensions; ++j)
        append(body.stiffness, other * dimensions + j, coupling(p, i, q, j));
    }
    end_row(body.stiffness);
    for (int j = 0; j < dimensions; ++j) body.rigid_motions.push_back(i == j ? 1 : 0);
    for (int from = 0; from < body.motions - dimensions; ++from) {
      const int to = (from + 1) % 3;
      body.rigid_motions.push_back(i == from ? -p[to] : i == to ? p[from] : 0);
    }
  }
  return body;
}

System stokes(int side) {
  const int faces = side * (side - 1);
  std::vector<Entry> entries;
  for (int row = 0; row < 2 * faces; ++row) {
    const bool is_vertical = row >= faces;
    const int along = row % faces % (side - 1);
    const int across = row % faces / (side - 1);
    entries.push_back({row, row, 4});
    if (along > 0) entries.push_back({row, row - 1, -1});
    if (along + 2 < side) entries.push_back({row, row + 1, -1});
    entries.push_back(across > 0 ? Entry{row, row - side + 1, -1} : Entry{row, row, 1});
    entries.push_back(across + 1 < side ? Entry{row, row + side - 1, -1} : Entry{row, row, 1});
    for (const int ahead : {0, 1}) {
      const int cell =
          is_vertical ? (along + ahead) * side + across : across * side + along + ahead;
      if (cell == 0) continue;
      entries.push_back({row, 2 * faces + cell - 1, 2.0 * ahead - 1});
      entries.push_back({2 * faces + cell - 1, row, 2.0 * ahead - 1});
    }
  }
  return from_entries(2 * faces + side * side - 1, std::move(entries));
}

System helmholtz(int side, double points_per_wavelength) {
  const double phase = 2 * std::acos(-1.0) / points_per_wavelength;
  return five_points(side, [&](double, double) {
    return std::array<double, 5>{-1, -1, 4 - phase * phase, -1, -1};
  });
}

System convection(int side, double cell_peclet, Differences differences) {
  return five_points(side, [&](double x, double y) {
    const double u = cell_peclet * (2 * y - 1) * 4 * x * (1 - x);
    const double v = cell_peclet * (1 - 2 * x) * 4 * y * (1 - y);
    const double kx = 1 + (differences == Differences::upwind ? std::abs(u) : 0);
    const double ky = 1 + (differences == Differences::upwind ? std::abs(v) : 0);
    return std::array<double, 5>{-ky - v, -kx - u, 2 * kx + 2 * ky, -kx + u, -ky + v};
  });
}

std::vector<double> noise(int count, unsigned seed) {
  std::mt19937 engine(seed);
  std::vector<double> numbers(count);
  for (double& number : numbers) number = static_cast<double>(engine()) / 0x1p31 - 1;
  return numbers;
}

}  // namespace test::systems
