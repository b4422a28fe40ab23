// Building and multiplying distributed matrices, and training on them.
#include <set>
#include <thread>

#include "ranks.hpp"

namespace test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Vector = Kokkos::View<double*>;

Numbers value_of(const World& world, const Expr& x) {
  return to_host(spadix::evaluate<Dense>(world, x));
}

TEST(Products, FollowTheDefinitionAndSendExactlyTheHalo) {
  Random random(1);
  for (const auto buffers :
       {dist::Buffers::automatic, dist::Buffers::direct, dist::Buffers::staged}) {
    if (buffers == dist::Buffers::direct && spadix::detail::has_device) continue;  // MPI may crash
    const World world = everyone(buffers);
    for (const Whole& a : {scattered(31, 31, random), banded(200, 3, false, random)}) {
      for (int partition = 0; partition < partitions; ++partition) {
        const Count width = 1 + partition % 3;
        const Share own = own_share(a.rows, partition);
        const Matrix part = a.part(world, own, own);
        const Numbers x = random_numbers(a.rows * width, random);
        const Dense mine = to_dense(own.of(x, width), own.count, width);
        const Share entries = a.entries(own);
        std::set<Count> used(a.columns.begin() + entries.first,
                             a.columns.begin() + entries.first + entries.count);
        for (Count j = 0; j < own.count; ++j) used.insert(own.first + j);
        EXPECT_EQ(to_host(part.global_columns()), Counts(used.begin(), used.end()));

        seen() = {};
        EXPECT_TRUE(is_part(value_of(world, dist::transposed_matmul(part, mine)),
                            a.times(x, width, true), own, width));
        const Count halo_bytes = (static_cast<Count>(used.size()) - own.count) * width * 8;
        EXPECT_EQ(seen().halo_bytes, halo_bytes);
        EXPECT_TRUE(
            is_part(value_of(world, dist::matmul(part, mine)), a.times(x, width), own, width));
        Count surplus = seen().halo_bytes - 2 * halo_bytes;
        MPI_Allreduce(MPI_IN_PLACE, &surplus, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
        EXPECT_EQ(surplus, 0);
        EXPECT_EQ(seen().exchanges, 2);
        if (buffers == dist::Buffers::staged || !spadix::detail::has_device) {
          EXPECT_EQ(seen().messages_in_kokkos_memory,
                    buffers == dist::Buffers::staged ? 0 : seen().messages);
        }
      }
    }
  }
}

TEST(Products, TakeFloatsNarrowIndicesAndColumnMajorOperands) {
  // Row i is the element of the next rank, doubled.
  const World world = everyone();
  const int next = (my_rank() + 1) % rank_count();
  const dist::Matrix<float> shift(
      world, 2, 2, to_view<int>({0, 1, 2}),
      to_view<std::uint16_t>({std::uint16_t(2 * next), std::uint16_t(2 * next + 1)}),
      to_view<float>({2, 2}));
  const Kokkos::View<float**, Kokkos::LayoutLeft> x("x", 2, 2);
  const auto mine = static_cast<float>(my_rank());
  Kokkos::deep_copy(Kokkos::View<float*>(x.data(), 4), to_view<float>({mine, 10, 20, 30}));
  const auto y =
      spadix::evaluate<Kokkos::View<float**, Kokkos::LayoutLeft>>(world, dist::matmul(shift, x));
  EXPECT_THAT(to_host(y), testing::ElementsAre(2 * next, 20, 40, 60));
  const auto sums =
      spadix::evaluate<Kokkos::View<float**, Kokkos::LayoutLeft>>(world, dist::sum_over_ranks(x));
  const int ranks = rank_count();
  EXPECT_THAT(to_host(sums),
              testing::ElementsAre(ranks * (ranks - 1) / 2, 10 * ranks, 20 * ranks, 30 * ranks));
}

TEST(Products, WorkOnTheInteriorDuringTheExchangeAndAllocateNothingWhenSteady) {
  const World world = everyone();
  Random random(2);
  const Share own = own_share(400, 0);
  const Matrix part = banded(400, 2, true, random).part(world, own, own);
  const Vector x = to_view(random_numbers(own.count, random));
  const auto loss = spadix::value_and_grad(world, [&](const Expr& a, const Expr& v) {
    return dist::norm(dist::solve(part.with_local(a), dist::matmul(part, v)));
  });
  loss(part.local(), x);
  loss(part.local(), x);
  seen() = {};
  loss(part.local(), x);
  EXPECT_EQ(seen().allocations, 0);
  EXPECT_GT(seen().exchanges, 3);
  EXPECT_GE(seen().products_during_exchange, rank_count() > 1 ? seen().exchanges : 0);
}

TEST(Matrix, MemoryFollowsTheOwnRowsAndTheHalo) {
  // The other ranks claim a million columns each, of which this one reads one.
  const World world = everyone();
  const Count own_cols = my_rank() == 0 ? 1 : 1'000'000;
  const Count last = Count{1'000'000} * (rank_count() - 1);
  seen() = {};
  const Matrix part(world, 1, own_cols, to_view<Count>({0, 1}), to_view(Counts(1, last)),
                    to_view(Numbers(1, 3)));
  const Vector x("x", own_cols);
  Kokkos::deep_copy(x, my_rank() + 1);
  EXPECT_EQ(value_of(world, dist::matmul(part, x)), Numbers(1, 3 * rank_count()));
  EXPECT_LT(seen().kokkos_bytes, 4096 + 17 * own_cols);
}

TEST(Matrix, FreesItsCommunicatorsAndWorksOnAPartOfTheRanks) {
  seen() = {};
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, my_rank() % 2, 0, &half);
  {
    const World world(Exec(), half);
    PMPI_Comm_free(&half);
    const Matrix part(world, 1, 1, to_view<Count>({0, 1}), to_view(Counts(1, 0)),
                      to_view(Numbers(1, 2)));
    EXPECT_EQ(seen().communicators, 1);
    const Expr x = to_view(Numbers(1, 1 + my_rank() % 2));
    EXPECT_EQ(value_of(world, dist::sum(dist::matmul(part, x))),
              Numbers(1, 2 * (1 + my_rank() % 2) * world.size()));
  }
  EXPECT_EQ(seen().communicators, 0);
  EXPECT_THAT(error_of([] { World(Exec(), MPI_COMM_NULL).rank(); }), HasSubstr("MPI_COMM_NULL"));
}

TEST(Communicator, RefusesAnIntercommunicator) {
  if (rank_count() == 1) GTEST_SKIP() << "it takes two ranks";
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm between = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, my_rank() % 2, 0, &half);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - my_rank() % 2, 0, &between);
  EXPECT_THAT(error_of([&] { World(Exec(), between).rank(); }), HasSubstr("intercommunicator"));
  MPI_Comm_free(&between);
  MPI_Comm_free(&half);
}

TEST(Communicator, ServesAnotherThreadOnlyIfMpiDoes) {
  const World world = everyone();
  const auto on_thread = [](const std::function<void()>& body) {
    std::string error;
    std::thread([&] { error = error_of(body); }).join();
    return error;
  };
  const auto refusal = HasSubstr("ask MPI_Init_thread for MPI_THREAD_SERIALIZED");
  for (const int level : {MPI_THREAD_FUNNELED, MPI_THREAD_SINGLE}) {
    thread_level = level;
    EXPECT_THAT(on_thread([] { everyone(); }), refusal);
    EXPECT_THAT(on_thread([&] { world.together([] {}); }), refusal);
    EXPECT_THAT(on_thread([&] { dist::read_matrix_market<double>(world, "absent.mtx"); }), refusal);
    EXPECT_EQ(value_of(world, dist::sum(1.0)), Numbers(1, rank_count()));
  }
  PMPI_Query_thread(&thread_level);
  if (thread_level >= MPI_THREAD_SERIALIZED) {
    EXPECT_EQ(on_thread([&] { world.together([] {}); }), "no error");
  }
  thread_level = MPI_THREAD_SINGLE;
}

/// Fits a partitioned x and a replicated w, so that (A x) w^T is near a target.
struct Fit {
  Fit(const World& its_world, int partition, Random random)
      : world(its_world),
        a(banded(30, 2, false, random)),
        own(own_share(30, partition)),
        part(a.part(world, own, own)),
        target(random_numbers(60, random)),
        start(random_numbers(30, random)),
        x(to_view(own.of(start))),
        w(to_view<double>({1, -2})),
        all_x(to_view(start)),
        all_w(to_view<double>({1, -2})) {}

  auto spread(bool replicates = true) const {
    return spadix::value_and_grad(
        world, [this, replicates, goal = to_dense(own.of(target, 2), own.count, 2)](const Expr& u,
                                                                                    const Expr& v) {
          return dist::sum(square(
              as_column(dist::matmul(part, u)) * (replicates ? dist::replicate(v) : v) - goal));
        });
  }
  auto whole() const {
    return spadix::value_and_grad(Exec(), [matrix = a.serial(), goal = to_dense(target, 30, 2)](
                                              const Expr& u, const Expr& v) {
      return sum(square(as_column(spadix::matmul(matrix, u)) * v - goal));
    });
  }
  void expect_same_parameters() const {
    EXPECT_TRUE(is_part(to_host(x), to_host(all_x), own, 1, 1e-10));
    EXPECT_TRUE(is_part(to_host(w), to_host(all_w), {0, 2}, 1, 1e-10));
    EXPECT_NE(to_host(all_x), start);
  }

  World world;
  Whole a;
  Share own;
  Matrix part;
  Numbers target;
  Numbers start;
  Vector x;
  Vector w;
  Vector all_x;
  Vector all_w;
};

template <class Optimizer>
void expect_same_steps(int partition) {
  const Fit fit(everyone(), partition, Random(3));
  Optimizer spread(fit.world, {}, fit.x, fit.w);
  Optimizer whole(Exec(), {}, fit.all_x, fit.all_w);
  for (int step = 0; step < 4; ++step) {
    const auto [loss, dx, dw] = fit.spread()(fit.x, fit.w);
    spread.step(dx, dw);
    const auto [all_loss, all_dx, all_dw] = fit.whole()(fit.all_x, fit.all_w);
    whole.step(all_dx, all_dw);
  }
  fit.expect_same_parameters();
}

TEST(Optimizers, TakeTheStepsOfOneProcess) {
  expect_same_steps<spadix::Sgd>(0);
  expect_same_steps<spadix::Adagrad>(1);
  expect_same_steps<spadix::Rmsprop>(2);
  expect_same_steps<spadix::Adadelta>(3);
  expect_same_steps<spadix::Adam>(4);
  expect_same_steps<spadix::AdamW>(5);
}

TEST(Optimizers, ChangeNothingOnAnyRankIfOneHasBadInput) {
  const Fit fit(everyone(), 0, Random(4));
  spadix::Adam adam(fit.world, {}, fit.x);
  const Vector gradient = to_view(Numbers(fit.own.count + (is_last_rank() ? 1 : 0), 1));
  EXPECT_THAT(error_of([&] { adam.step(gradient); }),
              AllOf(HasSubstr("gradient 0 is"), HasSubstr(from_last_rank())));
  EXPECT_EQ(to_host(fit.x), fit.own.of(fit.start));
  const File file("");
  adam.save(file.path);
  EXPECT_EQ(error_of([&] { adam.load(file.path); }), "no error");
  EXPECT_THAT(error_of([&] { adam.load(is_last_rank() ? "absent.state" : file.path); }),
              HasSubstr("absent.state"));
}

TEST(Lbfgs, TakesTheStepsOfOneProcess) {
  spadix::LbfgsOptions options;
  options.replicated.push_back(1);
  for (int partition = 0; partition < partitions; ++partition) {
    const Fit fit(everyone(), partition, Random(5));
    spadix::Lbfgs spread(fit.world, options, fit.x, fit.w);
    spadix::Lbfgs whole(Exec(), {}, fit.all_x, fit.all_w);
    for (int step = 0; step < 8; ++step) {
      const auto found = spread.step([&] { return fit.spread()(fit.x, fit.w); });
      const auto expected = whole.step([&] { return fit.whole()(fit.all_x, fit.all_w); });
      EXPECT_EQ(found.evaluations, expected.evaluations);
      EXPECT_NEAR(found.gradient_norm / expected.gradient_norm, 1, 1e-9);
    }
    fit.expect_same_parameters();
  }
}

TEST(Lbfgs, TakesTheBoundedStepsOfOneProcess) {
  spadix::LbfgsOptions options;
  options.replicated.push_back(1);
  for (int partition = 0; partition < partitions; ++partition) {
    const Fit fit(everyone(), partition, Random(5));
    spadix::Lbfgs spread(fit.world, options, fit.x, fit.w);
    spadix::Lbfgs whole(Exec(), {}, fit.all_x, fit.all_w);
    for (spadix::Lbfgs* lbfgs : {&spread, &whole}) {
      lbfgs->set_bounds(0, -0.25, 0.5);
      lbfgs->set_bounds(1, 0.5, 2);
    }
    EXPECT_THAT(error_of([&] { spread.set_bounds(1, is_last_rank() ? 3 : 0, 2); }),
                HasSubstr("the lower bound 3"));
    if (rank_count() > 1) {
      EXPECT_THAT(error_of([&] { spread.set_bounds(1, -my_rank(), 2); }),
                  HasSubstr("of a replicated parameter: the options differ"));
    }
    for (int step = 0; step < 5; ++step) {
      const auto found = spread.step([&] { return fit.spread()(fit.x, fit.w); });
      const auto expected = whole.step([&] { return fit.whole()(fit.all_x, fit.all_w); });
      EXPECT_EQ(found.evaluations, expected.evaluations);
      EXPECT_NEAR(found.gradient_norm, expected.gradient_norm, 1e-8);
    }
    fit.expect_same_parameters();
  }
}

TEST(Lbfgs, RefusesRanksThatDisagree) {
  const Fit fit(everyone(), 0, Random(6));
  spadix::LbfgsOptions options;
  const auto error_for = [&](bool replicates, double offset) {
    return error_of([&] {
      spadix::Lbfgs(fit.world, options, fit.x, fit.w).step([&] {
        auto all = fit.spread(replicates)(fit.x, fit.w);
        std::get<0>(all) += offset;
        return all;
      });
    });
  };
  options.replicated.push_back(is_last_rank() ? 2 : 1);
  EXPECT_THAT(error_for(true, 0), HasSubstr("replicated lists parameter 2, but there are 2"));
  if (rank_count() == 1) return;
  options.replicated[0] = 1;
  EXPECT_THAT(error_for(false, 0), HasSubstr("replicated parameter 1 differs"));
  EXPECT_THAT(error_for(true, my_rank()), HasSubstr("the loss differs"));
  options.history += my_rank();
  EXPECT_THAT(error_for(true, 0), HasSubstr("the options differ"));
}

}  // namespace
}  // namespace test
