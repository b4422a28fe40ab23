// The blocks of docs/mpi.md after its program, which Dist.Installed runs.
#include "ranks.hpp"

namespace test {
namespace {

TEST(Manual, AssemblesAndSolves) {
  // A chain of springs of stiffness 2, each end also tied to the ground by 1 and loaded by 1.
  const World world = everyone();
  const Share springs = own_share(9, 0);
  const Count own_rows = own_share(10, 1).count;
  std::array<Counts, 3> listed;
  for (Count e = springs.first; e < springs.first + springs.count; ++e) {
    listed[0].insert(listed[0].end(), {e, e, e + 1, e + 1});
    listed[1].insert(listed[1].end(), {e, e + 1, e, e + 1});
    listed[2].insert(listed[2].end(), {e, e + 1});
  }
  const auto rows = to_view(listed[0]);
  const auto columns = to_view(listed[1]);
  const auto nodes = to_view(listed[2]);
  const auto kappa = to_view(Numbers(springs.count, 1));
  const auto local_stiffness = to_view<double>({3, -2, -2, 3});
  const auto local_loads = to_view(Numbers(2 * springs.count, 1));
#include "manual/mpi/assembly.inc"
  // Every node moves by 1.
  EXPECT_NEAR(compliance, 18, 1e-8);
  EXPECT_THAT(to_host(dkappa), testing::Each(testing::DoubleNear(-2, 1e-8)));
}

TEST(Manual, FindsARoot) {
  const World world = everyone();
  Whole laplacian{10, 10, Counts(1, 0), {}, {}};
  for (Count i = 0; i < 10; ++i) {  // on a ring, and shifted by 1
    laplacian.columns.insert(laplacian.columns.end(), {(i + 9) % 10, i, (i + 1) % 10});
    laplacian.values.insert(laplacian.values.end(), {-1, 3, -1});
    laplacian.offsets.push_back(3 * i + 3);
  }
  const Share own = own_share(10, 1);
  const Matrix A = laplacian.part(world, own, own);
  const auto load = to_view(Numbers(own.count, 2));
  const auto start = to_view(Numbers(own.count, 0));
#include "manual/mpi/nonlinear-systems.inc"
  // u + strength u^3 = 2 gives u = 1, with a slope of -1/4.
  EXPECT_NEAR(energy, 10, 1e-8);
  EXPECT_NEAR(dstrength, -5, 1e-8);
}

TEST(Manual, TakesTheApplicationsSolver) {
  const World world = everyone();
  Random random(1);
  const Whole whole = banded(12, 0, true, random);
  const Share own = own_share(12, 1);
  const Matrix A = whole.part(world, own, own);
  const Dense b = to_dense(own.of(whole.values), own.count, 1);
  const auto my_solve = [](const Csr& diagonal, const auto&, const auto& rhs, const Dense& result) {
    Kokkos::deep_copy(
        result, spadix::evaluate<Dense>(Exec(), Expr(rhs) / as_column(Expr(diagonal.values()))));
  };
#include "manual/mpi/your-own-solver.inc"
  EXPECT_NEAR(length, std::sqrt(12), 1e-14);
}

}  // namespace
}  // namespace test
