#include "cell_grid.hpp"

#include "common/entries.hpp"

namespace example {

CellGrid::CellGrid(int n) {
  Entries slopes;
  Entries averages;
  Entries steps;
  Entries sums;
  int face = 0;
  const auto touch = [&](int cell, double side, bool is_wall) {
    slopes.add(face, cell, is_wall ? 2 * side : side);  // a wall is half as far
    averages.add(face, cell, is_wall ? 1 : 0.5);
    sums.add(cell, face, side);
    if (!is_wall) steps.add(face, cell, side);
  };
  for (const auto& [across, along] : {std::pair(1, n), std::pair(n, 1)}) {
    for (int line = 0; line < n; ++line) {
      for (int k = 0; k <= n; ++k, ++face) {
        if (k > 0) touch(line * along + (k - 1) * across, -1, k == n);
        if (k < n) touch(line * along + k * across, 1, k == 0);
      }
    }
  }
  const int cells = n * n;
  differences = slopes.matrix(face, cells);
  means = averages.matrix(face, cells);
  jumps = steps.matrix(face, cells);
  outflow = sums.matrix(cells, face);

  std::vector<double> xs(cells);
  std::vector<double> ys(cells);
  for (int cell = 0; cell < cells; ++cell) {
    const int row = cell / n;
    xs[cell] = (cell % n + 0.5) / n;
    ys[cell] = (row + 0.5) / n;
  }
  x = to_view(xs);
  y = to_view(ys);
}

}  // namespace example
