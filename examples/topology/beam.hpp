// The right half of the MBB beam, in square bilinear elements under plane stress. A unit force
// presses down on its top left corner, and its bottom right corner rests on a roller.
#pragma once

#include <spadix/formats/coo.hpp>

namespace topology {

using Vector = Kokkos::View<double*>;

struct Beam {
  /// Elements and nodes go by rows from the top. Node k moves right by unknown 2 k, and down by
  /// unknown 2 k + 1.
  Beam(int nelx, int nely, double radius);

  /// The 8 x 8 entries of each element in turn, so positions repeat.
  spadix::Coo<double> stiffness;
  /// Their values for one element of solid material.
  Vector element;
  Vector load;
  /// The unknowns that the supports and the plane of symmetry hold at 0.
  Kokkos::View<int*> fixed;
  /// For each pair of elements: the radius less their distance, where that is positive.
  spadix::Coo<double> weights;
};

}  // namespace topology
