// Cell-centred finite volumes on the unit square, with a value of 0 on its walls.
#pragma once

#include <spadix/formats/coo.hpp>

namespace example {

struct CellGrid {
  /// n x n cells, by rows from y = 0.
  explicit CellGrid(int n);

  /// The cells' centres.
  Kokkos::View<double*> x;
  Kokkos::View<double*> y;

  // These have a row for each face, and a column for each cell.
  spadix::Coo<double> differences;  // the slope across it, times its length
  spadix::Coo<double> means;        // of the cells that touch it
  spadix::Coo<double> jumps;        // between two cells, and nothing at a wall

  /// A row for each cell, which sums what leaves it down the slopes.
  spadix::Coo<double> outflow;
};

}  // namespace example
