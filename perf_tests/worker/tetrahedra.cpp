#include "tetrahedra.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "common/views.hpp"

namespace perf {
namespace {

using example::Exec;
using example::on_host;

/// An element's volume, and the gradients of its four shape functions.
struct Geometry {
  KOKKOS_FORCEINLINE_FUNCTION Geometry(const double* coordinates, const int* nodes) {
    const double* origin = coordinates + std::int64_t{3} * nodes[0];
    double edge[3][3];
    for (int a = 0; a < 3; ++a) {
      const double* corner = coordinates + std::int64_t{3} * nodes[a + 1];
      for (int d = 0; d < 3; ++d) edge[a][d] = corner[d] - origin[d];
    }
    cross(edge[1], edge[2], g[1]);
    cross(edge[2], edge[0], g[2]);
    cross(edge[0], edge[1], g[3]);
    const double det = dot(edge[0], g[1]);
    const double inverse = 1 / det;
    for (int d = 0; d < 3; ++d) {
      for (int a = 1; a < 4; ++a) g[a][d] *= inverse;
      g[0][d] = -(g[1][d] + g[2][d] + g[3][d]);
    }
    volume = (det < 0 ? -det : det) * (1.0 / 6);
  }

  KOKKOS_FORCEINLINE_FUNCTION static double dot(const double* u, const double* v) {
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2];
  }
  KOKKOS_FORCEINLINE_FUNCTION static void cross(const double* u, const double* v, double* w) {
    w[0] = u[1] * v[2] - u[2] * v[1];
    w[1] = u[2] * v[0] - u[0] * v[2];
    w[2] = u[0] * v[1] - u[1] * v[0];
  }

  double g[4][3];
  double volume;
};

template <bool is_atomic>
KOKKOS_FORCEINLINE_FUNCTION void add_to(double& target, double term) {
  if constexpr (is_atomic) {
    Kokkos::atomic_add(&target, term);
  } else {
    target += term;
  }
}

struct AssembleElement {
  template <bool is_atomic>
  KOKKOS_FORCEINLINE_FUNCTION double run(std::int64_t e) const {
    const Geometry t(coordinates, elements + 4 * e);
    const int* place = places + 16 * e;
    for (int a = 0; a < 4; ++a) {
      add_to<is_atomic>(stiffness[place[std::ptrdiff_t{5} * a]],
                        t.volume * Geometry::dot(t.g[a], t.g[a]));
      for (int b = 0; b < a; ++b) {
        const double entry = t.volume * Geometry::dot(t.g[a], t.g[b]);
        add_to<is_atomic>(stiffness[place[4 * a + b]], entry);
        add_to<is_atomic>(stiffness[place[4 * b + a]], entry);
      }
    }
    return 0;
  }

  const double* coordinates;
  const int* elements;
  const int* places;
  double* stiffness;
};

/// With S = volume sum_ab w_ab g_a g_b^T, the value is tr(S), and its gradient for the corner c is
/// (tr(S) - S - S^T) g_c.
struct DifferentiateElement {
  template <bool is_atomic>
  KOKKOS_FORCEINLINE_FUNCTION double run(std::int64_t e) const {
    const int* nodes = elements + 4 * e;
    const Geometry t(coordinates, nodes);
    double s[3][3] = {};
    for (int a = 0; a < 4; ++a) {
      double mixed[3] = {};
      for (int b = 0; b < 4; ++b) {
        const double w = t.volume * weights[places[16 * e + (4 * a + b)]];
        for (int d = 0; d < 3; ++d) mixed[d] += w * t.g[b][d];
      }
      for (int i = 0; i < 3; ++i) {
        for (int j = 0; j < 3; ++j) s[i][j] += t.g[a][i] * mixed[j];
      }
    }
    const double trace = s[0][0] + s[1][1] + s[2][2];
    for (int c = 0; c < 4; ++c) {
      for (int i = 0; i < 3; ++i) {
        double slope = trace * t.g[c][i];
        for (int j = 0; j < 3; ++j) slope -= (s[i][j] + s[j][i]) * t.g[c][j];
        add_to<is_atomic>(gradient[std::int64_t{3} * nodes[c] + i], slope);
      }
    }
    return trace;
  }

  const double* coordinates;
  const int* elements;
  const int* places;
  const double* weights;
  double* gradient;
};

template <class Element>
struct EachAtomically {
  KOKKOS_FUNCTION void operator()(int e, double& total) const {
    total += element.template run<true>(e);
  }

  Element element;
};

template <class Element>
struct EachRun {
  KOKKOS_FUNCTION void operator()(int k, double& total) const {
    const int end = count - firsts[k] < length ? count : firsts[k] + length;
    double part = 0;
    for (int e = firsts[k]; e < end; ++e) part += element.template run<false>(e);
    total += part;
  }

  Element element;
  const int* firsts;
  int length;
  int count;
};

}  // namespace

Tetrahedra::Tetrahedra(int cells_a_side) {
  const int n = cells_a_side;
  const int side = n + 1;
  const std::array<int, 3> steps{1, side, side * side};
  coordinates = decltype(coordinates)("coordinates", std::int64_t{side} * side * side, 3);
  elements = decltype(elements)("elements", std::int64_t{6} * n * n * n, 4);
  const auto points = Kokkos::create_mirror_view(coordinates);
  const auto corners = Kokkos::create_mirror_view(elements);
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> shift(-0.1, 0.1);
  int e = 0;
  for (int node = 0; node < points.extent_int(0); ++node) {
    bool starts_cell = true;
    for (int d = 0; d < 3; ++d) {
      const int index = node / steps[d] % side;
      points(node, d) = (index + shift(random)) / n;
      starts_cell = starts_cell && index < n;
    }
    if (!starts_cell) continue;
    // An element for each order in which three steps can cross the cell.
    std::array<int, 3> order = steps;
    do {
      corners(e, 0) = node;
      for (int a = 0; a < 3; ++a) corners(e, a + 1) = corners(e, a) + order[a];
      ++e;
    } while (std::next_permutation(order.begin(), order.end()));
  }
  Kokkos::deep_copy(coordinates, points);
  Kokkos::deep_copy(elements, corners);
}

StiffnessLoop::StiffnessLoop(const Tetrahedra& mesh,
                             const Kokkos::View<const std::int64_t*>& offsets,
                             const Kokkos::View<const int*>& columns, Guard guard)
    : mesh_(mesh), guard_(guard) {
  const auto nodes = on_host(mesh.elements);
  const auto starts = on_host(offsets);
  const auto listed = on_host(columns);
  std::vector<int> places;
  places.reserve(4 * nodes.size());
  for (int e = 0; e < nodes.extent_int(0); ++e) {
    for (int k = 0; k < 16; ++k) {
      const int row = nodes(e, k / 4);
      const int* first = listed.data();
      const int* place =
          std::lower_bound(first + starts(row), first + starts(row + 1), nodes(e, k % 4));
      places.push_back(static_cast<int>(place - first));
    }
  }
  places_ = example::to_view(places);
  if (guard == Guard::colours) colour();
}

// A CPU's thread takes a long run of neighbours, whose entries stay in its cache.
void StiffnessLoop::colour() {
  constexpr bool is_host = std::is_same_v<Exec, Kokkos::DefaultHostExecutionSpace>;
  const auto nodes = on_host(mesh_.elements);
  const int count = nodes.extent_int(0);
  run_ = is_host ? std::max(1, count / (32 * Exec().concurrency())) : 1;
  std::vector<std::uint64_t> colours_at(mesh_.coordinates.extent(0));
  std::vector<std::vector<int>> firsts;
  for (int first = 0; first < count; first += run_) {
    const int* begin = &nodes(first, 0);
    const int* end = begin + std::ptrdiff_t{4} * std::min(run_, count - first);
    std::uint64_t taken = 0;
    std::for_each(begin, end, [&](int node) { taken |= colours_at[node]; });
    if (~taken == 0) throw std::runtime_error("the mesh needs over 64 colours");
    std::size_t free = 0;
    while ((taken >> free & 1) != 0) ++free;
    std::for_each(begin, end, [&](int node) { colours_at[node] |= std::uint64_t{1} << free; });
    if (free == firsts.size()) firsts.emplace_back();
    firsts[free].push_back(first);
  }
  for (const std::vector<int>& runs : firsts) colours_.push_back(example::to_view(runs));
}

template <class Element>
double StiffnessLoop::over_elements(const Element& element) const {
  using Range = Kokkos::RangePolicy<Exec>;
  const int count = mesh_.elements.extent_int(0);
  double total = 0;
  if (guard_ == Guard::atomics) {
    Kokkos::parallel_reduce("elements", Range(0, count), EachAtomically<Element>{element}, total);
  }
  for (const auto& firsts : colours_) {
    double part = 0;
    Kokkos::parallel_reduce("colour", Range(0, firsts.extent_int(0)),
                            EachRun<Element>{element, firsts.data(), run_, count}, part);
    total += part;
  }
  return total;
}

void StiffnessLoop::assemble(const Values& stiffness) const {
  Kokkos::deep_copy(Exec(), stiffness, 0);
  over_elements(AssembleElement{mesh_.coordinates.data(), mesh_.elements.data(), places_.data(),
                                stiffness.data()});
}

double StiffnessLoop::differentiate(const Values& weights, const Values& gradient) const {
  Kokkos::deep_copy(Exec(), gradient, 0);
  return over_elements(DifferentiateElement{mesh_.coordinates.data(), mesh_.elements.data(),
                                            places_.data(), weights.data(), gradient.data()});
}

}  // namespace perf
