#include "systems.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

namespace perf {
namespace {

using Point = std::array<double, 3>;
using Coefficient = double (*)(const Point&, int dimensions);

double uniform(const Point&, int) { return 1; }

double smooth(const Point& p, int) {
  return std::exp(2 * std::sin(7 * p[0]) * std::cos(5 * p[1]) * std::cos(3 * p[2]));
}

double inclusions(const Point& p, int dimensions) {
  double squared = 0;
  for (int a = 0; a < dimensions; ++a) squared += std::pow(std::fmod(8 * p[a], 1) - 0.5, 2);
  return squared < 0.3 * 0.3 ? 1e4 : 1;
}

/// Cell-centred finite volumes, with harmonic means on the faces.
System diffusion(int dimensions, int m, Coefficient coefficient) {
  const std::array<int, 4> strides{1, m, m * m, dimensions == 3 ? m * m * m : 0};
  const int cells = strides[dimensions];
  System s;
  std::vector<double>& k = s.coefficient;
  for (int i = 0; i < cells; ++i) {
    Point centre{};
    for (int a = 0; a < dimensions; ++a) centre[a] = (i / strides[a] % m + 0.5) / m;
    k.push_back(coefficient(centre, dimensions));
  }
  s.walls.resize(cells);
  for (int i = 0; i < cells; ++i) {
    double sum = 0;
    const auto add_face = [&](bool is_wall, int j) {
      if (is_wall) {
        ++s.walls[i];
        return;
      }
      const double conductance = 2 * (k[i] * k[j]) / (k[i] + k[j]);
      sum += conductance;
      s.columns.push_back(j);
      s.values.push_back(-conductance);
    };
    for (int a = dimensions - 1; a >= 0; --a) add_face(i / strides[a] % m == 0, i - strides[a]);
    const std::size_t diagonal = s.values.size();
    s.columns.push_back(i);
    s.values.push_back(0);
    for (int a = 0; a < dimensions; ++a) add_face(i / strides[a] % m == m - 1, i + strides[a]);
    s.values[diagonal] = sum + 2 * k[i] * s.walls[i];
    s.offsets.push_back(static_cast<std::int64_t>(s.values.size()));
  }
  return s;
}

using Stiffness = std::array<std::array<double, 24>, 24>;

/// Of a trilinear cube with edge h. Bit a of a corner's number is its place along axis a.
Stiffness element_stiffness(double h) {
  constexpr double poisson = 0.3;
  constexpr double mu = 1 / (2 * (1 + poisson));
  constexpr double lambda = 2 * mu * poisson / (1 - 2 * poisson);
  // The integral over the unit cube of corner p's derivative along a times corner q's along b.
  const auto integral = [](int p, int a, int q, int b) {
    double product = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const double slope_p = (p >> axis & 1) != 0 ? 1 : -1;
      const double slope_q = (q >> axis & 1) != 0 ? 1 : -1;
      if (axis != a && axis != b)
        product *= slope_p == slope_q ? 1.0 / 3 : 1.0 / 6;
      else
        product *= (axis == a ? slope_p : 0.5) * (axis == b ? slope_q : 0.5);
    }
    return product;
  };
  Stiffness stiffness{};
  for (int i = 0; i < 24; ++i) {
    for (int j = 0; j <= i; ++j) {
      const int p = i / 3, a = i % 3, q = j / 3, b = j % 3;
      double entry = lambda * integral(p, a, q, b) + mu * integral(p, b, q, a);
      for (int c = 0; a == b && c < 3; ++c) entry += mu * integral(p, c, q, c);
      stiffness[i][j] = stiffness[j][i] = h * entry;
    }
  }
  return stiffness;
}

using Node = std::array<int, 3>;

/// Sums over the elements that have both nodes, in an order that keeps the matrix symmetric.
double coupling(const Stiffness& stiffness, int m, const Node& p, int a, const Node& q, int b) {
  Node first{}, last{};
  for (int axis = 0; axis < 3; ++axis) {
    first[axis] = std::max({p[axis], q[axis], 1}) - 1;
    last[axis] = std::min({p[axis], q[axis], m - 1});
  }
  double sum = 0;
  for (int z = first[2]; z <= last[2]; ++z) {
    for (int y = first[1]; y <= last[1]; ++y) {
      for (int x = first[0]; x <= last[0]; ++x) {
        const auto corner = [&](const Node& n) {
          return n[0] - x + 2 * (n[1] - y + 2 * (n[2] - z));
        };
        sum += stiffness[3 * corner(p) + a][3 * corner(q) + b];
      }
    }
  }
  return sum;
}

/// The nodes of the clamped face x = 0 are left out.
System elasticity(int m) {
  const Stiffness stiffness = element_stiffness(1.0 / m);
  System s;
  for (int row = 0; row < 3 * m * (m + 1) * (m + 1); ++row) {
    const int node = row / 3, a = row % 3;
    const Node p{node % m + 1, node / m % (m + 1), node / m / (m + 1)};
    for (int k = 0; k < 27; ++k) {
      const Node q{p[0] + k % 3 - 1, p[1] + k / 3 % 3 - 1, p[2] + k / 9 - 1};
      if (std::min({q[0] - 1, q[1], q[2]}) < 0 || std::max({q[0], q[1], q[2]}) > m) continue;
      for (int b = 0; b < 3; ++b) {
        s.columns.push_back(3 * (q[0] - 1 + m * (q[1] + (m + 1) * q[2])) + b);
        s.values.push_back(coupling(stiffness, m, p, a, q, b));
      }
    }
    s.offsets.push_back(static_cast<std::int64_t>(s.values.size()));
    std::array<double, 6> motions{};  // rotation c turns axis c towards the next
    motions[a] = 1;
    motions[3 + a] = -1.0 * p[(a + 1) % 3] / m;
    motions[3 + (a + 2) % 3] = 1.0 * p[(a + 2) % 3] / m;
    s.rigid_motions.insert(s.rigid_motions.end(), motions.begin(), motions.end());
  }
  return s;
}

}  // namespace

System make_system(const std::string& source) {
  const std::size_t colon = source.find(':');
  const std::string name = source.substr(0, colon);
  const int m = std::stoi(source.substr(colon + 1));
  if (name == "uniform_2d") return diffusion(2, m, uniform);
  if (name == "smooth_2d") return diffusion(2, m, smooth);
  if (name == "smooth_3d") return diffusion(3, m, smooth);
  if (name == "inclusions_2d") return diffusion(2, m, inclusions);
  if (name == "inclusions_3d") return diffusion(3, m, inclusions);
  if (name == "elasticity") return elasticity(m);
  throw std::runtime_error("unknown system '" + source + "'");
}

}  // namespace perf
