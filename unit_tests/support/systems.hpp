// Linear systems from partial differential equations, as plain host vectors. They need nothing but
// the standard library.
#pragma once

#include <cstdint>
#include <vector>

namespace test::systems {

/// A square CSR matrix, sorted and without repeats.
struct System {
  int rows = 0;
  std::vector<std::int64_t> offsets{0};
  std::vector<int> columns;
  std::vector<double> values;

  /// A x, or A^T x.
  std::vector<double> times(const std::vector<double>& x, bool transposed = false) const;
  /// |b - A x| / |b|, or the same for A^T.
  double residual(const std::vector<double>& b, const std::vector<double>& x,
                  bool transposed = false) const;
};

struct Entry {
  int row;
  int column;
  double value;
};

/// Repeats are added up.
System from_entries(int rows, std::vector<Entry> entries);

/// `smooth` is exp(2 sin 7x cos 5y cos 3z). `inclusions` is 1e4 in the middle half of each of 4 x 4
/// (x 4) boxes, and 1 around them.
enum class Coefficient { constant, smooth, inclusions };
/// With `neumann` the matrix is singular, and annuls the constants.
enum class Boundary { dirichlet, neumann };

/// -div(k grad u) on side^dimensions cells of the unit square or cube, by finite volumes with
/// harmonic means, times h^2.
System diffusion(int dimensions, int side, Coefficient coefficient = Coefficient::smooth,
                 Boundary boundary = Boundary::dirichlet);

/// -u_xx - ratio u_yy on side x side points.
System anisotropic(int side, double ratio);

struct Elasticity {
  System stiffness;
  /// By rows, with a column for each of the 3 or 6 rigid motions.
  std::vector<double> rigid_motions;
  int motions = 0;
};

/// A box of cubic trilinear elements with Poisson's ratio 0.3, clamped at x = 0. With nz = 0 it is
/// a plate of squares in plane strain. The clamped nodes are left out, which leaves nx (ny + 1) (nz
/// + 1) nodes, each with its 3 or 2 unknowns together.
Elasticity elasticity(int nx, int ny, int nz = 0);

/// [[A, B^T], [B, 0]] on a staggered grid of side x side cells with walls, without the first cell's
/// pressure. It is symmetric and indefinite, and stores no diagonal in the pressures' rows.
System stokes(int side);

/// -laplace(u) - k^2 u on side x side points, times h^2: symmetric and indefinite.
System helmholtz(int side, double points_per_wavelength = 10);

enum class Differences { central, upwind };

/// -laplace(u) + w . grad u on side x side points, for a flow w that circles the middle, times h^2.
/// The cell Peclet number is the largest |w| h / 2 along an axis.
System convection(int side, double cell_peclet, Differences differences = Differences::central);

/// Numbers in [-1, 1) that are the same everywhere.
std::vector<double> noise(int count, unsigned seed = 1);

}  // namespace test::systems
