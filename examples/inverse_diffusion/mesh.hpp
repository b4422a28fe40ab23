// Bilinear finite elements for -div(kappa grad u) = f on the unit square, with u = 0 on its edge.
#pragma once

#include <spadix/formats/coo.hpp>

namespace inverse_diffusion {

using Vector = Kokkos::View<double*>;

struct Mesh {
  /// n x n cells. Cells and nodes go by rows from y = 0.
  explicit Mesh(int n);

  /// The 4 x 4 entries of each cell in turn, so positions repeat.
  spadix::Coo<double> stiffness;
  Vector cell;  // their values for one cell with kappa = 1
  Kokkos::View<int*> edge;
  Kokkos::View<int*> inner;     // the other nodes, which are observed
  spadix::Dense<double> loads;  // a column for each experiment

  /// log kappa is sought on a coarser grid. This takes it to the cells.
  spadix::Coo<double> interpolation;
  /// The differences between that grid's neighbours.
  spadix::Coo<double> differences;
  Vector true_log_kappa;
};

}  // namespace inverse_diffusion
