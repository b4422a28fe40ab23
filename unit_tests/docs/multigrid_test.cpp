// docs/multigrid.md
#include <numeric>

#include "scene.hpp"
#include "support/systems.hpp"

namespace manual {
namespace {

// A device's lambda cannot stand in a test's body.
void solve_the_plate(const Kokkos::DefaultExecutionSpace& exec) {
  const test::systems::Elasticity plate = test::systems::elasticity(40, 10);
  const test::systems::System& a = plate.stiffness;
  const int nodes = a.rows / 2;
  std::vector<double> coordinates;
  for (std::size_t k = 0; k < plate.rigid_motions.size(); k += 6)
    coordinates.insert(coordinates.end(),
                       {plate.rigid_motions[k + 5], -plate.rigid_motions[k + 2]});
  const Matrix points("points", nodes, 2);
  test::set_values(points, coordinates);
  const Sparse K(exec, a.rows, a.rows, view_of<std::int64_t>(a.offsets), view_of<int>(a.columns),
                 view_of<double>(a.values));
  const std::vector<double> u = test::systems::noise(a.rows);
  const std::vector<double> forces = a.times(u);
  const auto load = view_of<double>(forces);
#include "manual/multigrid/an-elastic-plate.inc"
  EXPECT_NEAR(compliance, std::inner_product(u.begin(), u.end(), forces.begin(), 0.0), 1e-6);
  std::vector<double> expected;  // -u u^T
  for (int i = 0; i < a.rows; ++i) {
    for (auto p = a.offsets[i]; p < a.offsets[i + 1]; ++p)
      expected.push_back(-u[i] * u[a.columns[p]]);
  }
  EXPECT_TRUE(holds(dK, expected, 1e-5));
  EXPECT_LE(options.report->iterations, 25);
  EXPECT_EQ(options.report->setups, 1);
}

TEST_F(Manual, SolvesAPlateByMultigrid) { solve_the_plate(exec); }

}  // namespace
}  // namespace manual
