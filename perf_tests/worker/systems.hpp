// The linear systems that the benchmark solves, in host memory. Each has the right-hand side ones.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace perf {

/// The bound on |b - A x| / |b| that each library is given.
constexpr double solve_tolerance = 1e-8;

struct System {
  /// Rows with sorted columns.
  std::vector<std::int64_t> offsets{0};
  std::vector<int> columns;
  std::vector<double> values;

  /// Of diffusion: each cell's coefficient, and how many of its faces are walls.
  std::vector<double> coefficient;
  std::vector<double> walls;

  /// Of elasticity: six numbers for each unknown.
  std::vector<double> rigid_motions;

  int rows() const { return static_cast<int>(offsets.size()) - 1; }
};

/// `uniform_2d:M`, `smooth_2d:M`, `smooth_3d:M`, `inclusions_2d:M`, `inclusions_3d:M` or
/// `elasticity:M`, with M cells a side. docs/benchmark.md defines them.
System make_system(const std::string& source);

}  // namespace perf
