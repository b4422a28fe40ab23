#include "simulation.hpp"

#include <KokkosSparse_spmv.hpp>
#include <cmath>

#include "common/views.hpp"

namespace heat {

Simulation::Simulation(int n) {
  std::vector<Matrix::size_type> offsets{0};
  std::vector<int> columns;
  std::vector<double> values;
  std::vector<double> temperature;
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j) {
      for (const auto& [row, column] :
           {std::pair{i, j}, {i - 1, j}, {i, j - 1}, {i, j + 1}, {i + 1, j}}) {
        if (row < 0 || row >= n || column < 0 || column >= n) continue;
        columns.push_back(row * n + column);
        values.push_back(row == i && column == j ? -4 : 1);
      }
      offsets.push_back(columns.size());
      temperature.push_back(
          std::exp(-100 * (std::pow(1.0 * i / n - 0.3, 2) + std::pow(1.0 * j / n - 0.4, 2))));
    }
  }
  using example::to_view;
  conduction = Matrix("K", n * n, n * n, offsets.back(), to_view(values), to_view(offsets),
                      to_view(columns));
  initial = to_view(temperature);
}

Field Simulation::run(int steps) const {
  Field u("u", initial.size());
  const Field before("before", initial.size());
  Kokkos::deep_copy(u, initial);
  for (int step = 0; step < steps; ++step) {
    Kokkos::deep_copy(before, u);
    KokkosSparse::spmv("N", dt, conduction, before, 1.0, u);
  }
  return u;
}

}  // namespace heat
