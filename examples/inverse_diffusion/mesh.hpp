// Bilinear finite elements for -div(kappa grad u) = f on the unit square, with u = 0 on its edge.
#pragma once

#include <spadix/formats/coo.hpp>

namespace inverse_diffusion {

using Vector = Kokkos::View<double*>;

struct Mesh {
  /// n x n cells. The unknowns are the inner nodes.
  explicit Mesh(int n);

  /// Every cell's entries, so positions repeat. The values are those for kappa = 1.
  spadix::Coo<double> stiffness;
  Kokkos::View<int*> cell_of_entry;
  spadix::Dense<double> loads;  // a column for each experiment

  /// log kappa is sought on a coarser grid. This takes it to the cells, by rows from y = 0.
  spadix::Coo<double> interpolation;
  /// The differences between that grid's neighbours.
  spadix::Coo<double> differences;
  Vector true_log_kappa;
};

}  // namespace inverse_diffusion
