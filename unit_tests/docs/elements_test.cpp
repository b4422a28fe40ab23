// docs/elements.md
#include "scene.hpp"
#include "support/tensors.hpp"

namespace manual {
namespace {

TEST_F(Manual, AssemblesTetrahedraAndDifferentiatesTheirShape) {
  // A bar of two unit cubes, each cut into the six tetrahedra around its diagonal.
  test::ComplexList points;
  for (int k = 0; k < 12; ++k) {
    for (const int place : {k % 2, k / 2 % 2, k / 4}) points.emplace_back(place);
  }
  std::vector<int> nodes;
  for (const int corner : {0, 4}) {
    int steps[] = {1, 2, 4};
    do {
      nodes.insert(nodes.end(), {corner, corner + steps[0], corner + 7 - steps[2], corner + 7});
    } while (std::next_permutation(steps, steps + 3));
  }
  std::vector<int> rows;
  std::vector<int> cols;
  for (int k = 0; k < 12 * 16; ++k) {
    rows.push_back(nodes[k / 4]);
    cols.push_back(nodes[k / 16 * 4 + k % 4]);
  }
  const auto coordinates = test::filled(Matrix("coordinates", 12, 3), points);
  const auto list = view_of<int>(nodes);
  const Kokkos::View<int**, Kokkos::LayoutRight, test::Memory> elements(list.data(), 12, 4);
  const test::Coo<double> pattern(exec, 12, 12, view_of<int>(rows), view_of<int>(cols),
                                  test::Vector<double>("unused", rows.size()));
  const auto D = make<Matrix>(Mat{{-1, 1, 0, 0}, {-1, 0, 1, 0}, {-1, 0, 0, 1}});
  const auto u = view_of<double>({0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2});  // z
#include "manual/elements/element-matrices.inc"
  EXPECT_NEAR(values_of(K)[0], 1, 1e-14);
  EXPECT_NEAR(value, 2, 1e-14);

  // With these values of u, the energy is twice the cross-section over a cube's height.
  const std::vector<double> slopes = values_of(shape_gradient);
  std::vector<double> stretches(3);
  for (int k = 0; k < 36; ++k) stretches[k % 3] += slopes[k] * points[k].real();
  EXPECT_TRUE(test::near(stretches, {2, 2, -2}, 1e-13));
}

}  // namespace
}  // namespace manual
