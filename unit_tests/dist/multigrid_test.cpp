#include <spadix/dist/boomer_amg.hpp>

#include "ranks.hpp"

#ifdef SPADIX_HAS_HYPRE
#include <HYPRE.h>
#include <HYPRE_parcsr_ls.h>
#endif

namespace test {
namespace {

/// Diffusion on a square grid, with `flow` along one axis, for `fields` unknowns at each node that
/// pull on each other's gradients.
Whole grid(Count side, double flow = 0, Count fields = 1) {
  const Count rows = side * side * fields;
  Whole a{rows, rows, Counts(1, 0), {}, {}};
  for (Count row = 0; row < rows; ++row) {
    const Count node = row / fields;
    const auto couple = [&](bool exists, Count other, double value) {
      for (Count field = 0; exists && field < fields; ++field) {
        a.columns.push_back(other * fields + field);
        a.values.push_back(field == row % fields ? value : 0.4 * value);
      }
    };
    couple(node >= side, node - side, -1 - flow);
    couple(node % side > 0, node - 1, -1);
    couple(true, node, 4 + flow);
    couple(node % side + 1 < side, node + 1, -1);
    couple(node + side < side * side, node + side, -1);
    a.offsets.push_back(static_cast<Count>(a.columns.size()));
  }
  return a;
}

class Multigrid : public testing::Test {
 protected:
  Multigrid() { options.report = std::make_shared<spadix::SolveReport>(); }

  /// Checks A^-1 b and, as a gradient, A^-T c. Returns the most iterations of either.
  Count iterations_for(const Whole& a, int partition) {
    const Share own = own_share(a.rows, partition);
    const Matrix part = a.part(world, own, own);
    const Numbers x = random_numbers(2 * a.rows, random);
    const Dense c = to_dense(own.of(a.times(x, 2, true), 2), own.count, 2);
    const Dense b = to_dense(own.of(a.times(x, 2), 2), own.count, 2);
    EXPECT_TRUE(is_part(to_host(spadix::evaluate<Dense>(world, dist::solve(part, b, options))), x,
                        own, 2, 1e-7));
    const auto [value, db] = spadix::value_and_grad(
        world, [&](const Expr& v) { return dist::dot(c, dist::solve(part, v, options)); })(b);
    EXPECT_TRUE(is_part(to_host(db), x, own, 2, 1e-7));
    return options.report->iterations;
  }

  std::string error_for(const Whole& a) const {
    const Share own = own_share(a.rows, 0);
    const Matrix part = a.part(world, own, own);
    return error_of([&] {
      spadix::evaluate<double>(
          world, dist::sum(dist::solve(part, to_view(Numbers(own.count, 1)), options)));
    });
  }

  World world = everyone();
  Random random = Random(1);
  spadix::SolveOptions options{spadix::Krylov::cg, spadix::Preconditioner::amg};
};

#ifndef SPADIX_HAS_HYPRE

TEST_F(Multigrid, NamesTheMissingLibrary) {
  EXPECT_THAT(error_for(grid(4)), testing::HasSubstr("needs hypre"));
}

#else

TEST_F(Multigrid, TakesFewIterationsOnAnyGridAndPartition) {
  for (int partition = 0; partition < partitions; ++partition) {
    EXPECT_LE(iterations_for(grid(partition < 2 ? 60 : 15), partition), 14) << partition;
    EXPECT_EQ(options.report->method, "cg+amg");
    EXPECT_EQ(options.report->setups, 1);
  }
}

TEST_F(Multigrid, SetsUpTheTransposeOnlyIfItDiffers) {
  for (int partition = 0; partition < partitions; ++partition) {
    options.method = partition % 2 == 0 ? spadix::Krylov::gmres : spadix::Krylov::bicgstab;
    EXPECT_LE(iterations_for(grid(20, 30), partition), 14) << partition;
    EXPECT_EQ(options.report->setups, 2);
    EXPECT_LE(iterations_for(grid(12), partition), 14) << partition;
    EXPECT_EQ(options.report->setups, 1);
  }
}

TEST_F(Multigrid, ServesMinresForEitherSign) {
  options.method = spadix::Krylov::minres;
  Whole a = grid(12);
  for (int partition = 0; partition < partitions; ++partition) {
    for (double& value : a.values) value = -value;
    EXPECT_LE(iterations_for(a, partition), 14) << partition;
  }
}

TEST_F(Multigrid, CoarsensEachUnknownOfANodeApart) {
  const Whole a = grid(24, 0, 2);
  const Count as_scalars = iterations_for(a, 0);
  options.block_size = 2;
  for (int partition = 0; partition < partitions; ++partition)  // some cut through a node
    EXPECT_LT(iterations_for(a, partition), as_scalars) << partition;
}

TEST_F(Multigrid, TheCycleIsSymmetricEvenWhereNothingCoarsens) {
  namespace detail = spadix::detail;
  for (const Whole& a :
       {grid(15), grid(2), banded(30, 0, true, random), banded(30, 3, true, random),
        [] {  // no connection is strong
          Whole weak = grid(6);
          for (double& value : weak.values) value = std::abs(value);
          return weak;
        }()}) {
    const Share own = own_share(a.rows, 1);
    const Matrix part = a.part(world, own, own);
    const Dense r = to_dense(own.of(random_numbers(2 * a.rows, random), 2), own.count, 2);
    const Dense z("z", own.count, 2);
    detail::make_boomer_amg(world, "test", *detail::Halo::of(part),
                            detail::describe(part.local()).values, false, 1)
        ->apply(world, false, detail::describe(r).values, detail::describe(z).values);
    const Numbers gram = to_host(
        spadix::evaluate<Dense>(world, dist::sum_over_ranks(matmul(transpose(Expr(r)), z))));
    EXPECT_GT(gram[0], 0);
    EXPECT_NEAR(gram[1], gram[2], 1e-13 * gram[0]) << a.rows;
    iterations_for(a, 0);
  }
}

TEST_F(Multigrid, WorksInFloatAndRepeatsBitForBit) {
  const Whole a = grid(20);
  const Share own = own_share(a.rows, 1);
  const Matrix wide = a.part(world, own, own);
  const Numbers x = random_numbers(a.rows, random);
  const auto narrow = [](const Numbers& all) {
    return to_view(std::vector<float>(all.begin(), all.end()));
  };
  const auto values = wide.local().with_values(narrow(to_host(wide.local().values())));
  const Expr solution =
      dist::solve(wide.with_local(values), narrow(own.of(a.times(x, 1))), options);
  const auto found = to_host(spadix::evaluate<Kokkos::View<float*>>(world, solution));
  EXPECT_TRUE(is_part(Numbers(found.begin(), found.end()), x, own, 1, 1e-3));
  EXPECT_LE(options.report->iterations, 8);
  EXPECT_EQ(to_host(spadix::evaluate<Kokkos::View<float*>>(world, solution)), found);
}

TEST_F(Multigrid, RefusesWhatHypreCannotTake) {
  using testing::HasSubstr;
  Whole a = grid(4);
  a.values.back() = 0;
  EXPECT_THAT(error_for(a), HasSubstr("zero pivot in row 15"));
  a.values.back() = NAN;
  EXPECT_THAT(error_for(a), HasSubstr("the matrix holds NaN"));
  options.block_size = 3;
  EXPECT_THAT(error_for(grid(4)), HasSubstr("block_size is 3"));
  options.block_size = is_last_rank() ? 2 : 1;
  EXPECT_THAT(error_for(grid(4)), HasSubstr(rank_count() > 1 ? "collectives differ" : "no error"));
  options.block_size = 1;
  if (is_last_rank()) options.near_null_space = Dense("vectors", own_share(16, 0).count, 2);
  EXPECT_THAT(error_for(grid(4)),
              testing::AllOf(HasSubstr("no near_null_space"), HasSubstr(from_last_rank())));

  const auto too_large = [](Count rows, Count entries) {
    return error_of([&] { spadix::detail::check_boomer_amg("test", rows, entries, {}); });
  };
  EXPECT_THAT(too_large(3'000'000'000, 1),
              HasSubstr(sizeof(HYPRE_BigInt) == 4 ? "64-bit indices" : "no error"));
  EXPECT_THAT(too_large(1, 3'000'000'000),
              HasSubstr(sizeof(HYPRE_Int) == 4 ? "more ranks" : "no error"));
}

TEST_F(Multigrid, LeavesTheApplicationsHypreAsItWas) {
  HYPRE_Init();
  HYPRE_Solver own = nullptr;
  HYPRE_BoomerAMGCreate(&own);
  HYPRE_BoomerAMGSetMaxIter(own, -1);
  const HYPRE_Int flag = HYPRE_GetError();
  EXPECT_NE(flag, 0);
  const Count before = seen().communicators;
  {
    const World outer = std::exchange(world, everyone());
    EXPECT_EQ(error_for(grid(8)), "no error");
    world = outer;
  }
  EXPECT_EQ(seen().communicators, before);
  EXPECT_EQ(HYPRE_GetError(), flag);
  HYPRE_ClearAllErrors();
  HYPRE_BoomerAMGDestroy(own);
  HYPRE_Finalize();
  EXPECT_EQ(error_for(grid(8)), "no error");
  EXPECT_EQ(HYPRE_GetError(), 0);
}

#endif

}  // namespace
}  // namespace test
