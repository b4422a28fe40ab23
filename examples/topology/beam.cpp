#include "beam.hpp"

#include <cmath>

#include "common/entries.hpp"

namespace topology {
namespace {

using namespace example;

/// For Young's modulus 1. Unknown a moves along axis a % 2, at the corner whose coordinates are the
/// two bits of a / 2.
std::vector<double> element_stiffness() {
  constexpr double poisson = 0.3;
  constexpr double shear = 0.5 / (1 + poisson);
  constexpr double lame = poisson / (1 - poisson * poisson);
  // The integral of dN_p/dx_i dN_q/dx_j over the unit square, for the corners' shape functions N.
  const auto integral = [](int p, int i, int q, int j) {
    const double sign = (p >> i & 1) == (q >> j & 1) ? 1 : -1;
    if (i != j) return sign / 4;
    return sign / (((p ^ q) >> (1 - i) & 1) == 0 ? 3 : 6);
  };
  std::vector<double> entries;
  for (int a = 0; a < 8; ++a) {
    for (int b = 0; b < 8; ++b) {
      const int p = a / 2;
      const int q = b / 2;
      const int i = a % 2;
      const int j = b % 2;
      const double laplace = i == j ? integral(p, 0, q, 0) + integral(p, 1, q, 1) : 0;
      entries.push_back(lame * integral(p, i, q, j) + shear * (integral(p, j, q, i) + laplace));
    }
  }
  return entries;
}

spadix::Coo<double> filter_weights(int nelx, int nely, double radius) {
  const int reach = static_cast<int>(std::min<double>(radius, nelx + nely));
  Entries entries;
  for (int e = 0; e < nelx * nely; ++e) {
    const int x = e % nelx;
    const int y = e / nelx;
    for (int v = std::max(y - reach, 0); v <= std::min(y + reach, nely - 1); ++v) {
      for (int u = std::max(x - reach, 0); u <= std::min(x + reach, nelx - 1); ++u) {
        const double weight = radius - std::hypot(u - x, v - y);
        if (weight > 0) entries.add(e, v * nelx + u, weight);
      }
    }
  }
  return entries.matrix(std::int64_t{nelx} * nely, std::int64_t{nelx} * nely);
}

}  // namespace

Beam::Beam(int nelx, int nely, double radius) : weights(filter_weights(nelx, nely, radius)) {
  const auto unknown = [nelx](int x, int y, int axis) { return 2 * (y * (nelx + 1) + x) + axis; };
  const int count = 2 * (nelx + 1) * (nely + 1);

  const std::vector<double> local = element_stiffness();
  Entries entries;
  for (int e = 0; e < nelx * nely; ++e) {
    const auto global = [&](int a) {
      return unknown(e % nelx + a / 2 % 2, e / nelx + a / 4, a % 2);
    };
    for (int k = 0; k < 64; ++k) entries.add(global(k / 8), global(k % 8), local[k]);
  }
  stiffness = entries.matrix(count, count);
  element = to_view(local);

  std::vector<double> forces(count);
  forces[unknown(0, 0, 1)] = 1;
  load = to_view(forces);

  std::vector<int> held{unknown(nelx, nely, 1)};
  for (int y = 0; y <= nely; ++y) held.push_back(unknown(0, y, 0));
  fixed = to_view(held);
}

}  // namespace topology
