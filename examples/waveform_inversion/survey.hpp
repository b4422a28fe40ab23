#pragma once

#include <spadix/formats/coo.hpp>

namespace waveform_inversion {

using Vector = Kokkos::View<double*>;
using Matrix = spadix::Dense<double>;

/// The unit square as n x n finite volumes, with sources and receivers on a circle in it.
struct Survey {
  explicit Survey(int n);

  spadix::Coo<double> stiffness;  // minus the Laplacian, with no flux through the walls
  // For each of its entries. Off the diagonal they are 0.
  Vector area;  // of the cell
  Vector wall;  // the length of the cell's outer faces

  Matrix sources;                 // cells x sources
  spadix::Coo<double> receivers;  // receivers x cells
  Vector true_log_speed;
};

}  // namespace waveform_inversion
