// An application as it stood before spadix: explicit heat flow on a plate, with Kokkos Kernels.
#pragma once

#include <KokkosSparse_CrsMatrix.hpp>

namespace heat {

using Matrix = KokkosSparse::CrsMatrix<double, int, Kokkos::DefaultExecutionSpace::device_type>;
using Field = Kokkos::View<double*>;

struct Simulation {
  /// n x n points, with a hot spot off the centre.
  explicit Simulation(int n);

  /// The temperature after the steps u += dt K u.
  Field run(int steps) const;

  Matrix conduction;  // K, with each row's diagonal entry first
  Field initial;
  double dt = 0.2;
};

}  // namespace heat
