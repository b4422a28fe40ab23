// Building, reading and multiplying distributed matrices, and training on them.
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "ranks.hpp"

namespace test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Vector = Kokkos::View<double*>;

Numbers value_of(const World& world, const Expr& x) {
  return to_host(spadix::evaluate<Dense>(world, x));
}

/// Each rank has its own copy.
struct File {
  explicit File(const std::string& text) { std::ofstream(path) << text; }
  ~File() { std::remove(path.c_str()); }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  std::string path =
      std::filesystem::temp_directory_path() / ("spadix-dist-" + std::to_string(getpid()));
};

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
          EXPECT_EQ(seen().exchanges_in_kokkos_memory, buffers == dist::Buffers::staged ? 0 : 2);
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
  EXPECT_GE(seen().products_during_exchange, seen().exchanges);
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
    EXPECT_EQ(seen().communicators, 2);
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

void expect_read_like_one_process(const World& world, const std::string& path) {
  const Whole a = whole_of(spadix::read_matrix_market<Csr>(Exec(), path));
  const Matrix part = dist::read_matrix_market<double>(world, path);
  EXPECT_EQ(std::pair(part.rows(), part.cols()), std::pair(a.rows, a.cols));
  const Share entries = a.entries({part.first_row(), part.own_rows()});
  EXPECT_TRUE(is_part(to_host(part.local().values()), a.values, entries, 1, 0));
  const Counts global = to_host(part.global_columns());
  Numbers columns;
  for (const Count j : to_host(part.local().columns()))
    columns.push_back(static_cast<double>(global[j]));
  EXPECT_TRUE(is_part(columns, Numbers(a.columns.begin(), a.columns.end()), entries, 1, 0));

  Count longest = 0;
  for (Count i = 0; i < a.rows; ++i) longest = std::max(longest, a.offsets[i + 1] - a.offsets[i]);
  const Count share = (a.offsets.back() + a.rows) / rank_count();
  EXPECT_LE(std::abs(entries.count + part.own_rows() - share), longest + 2);
  if (a.rows == a.cols) {
    EXPECT_EQ(part.own_cols(), part.own_rows());
  }
}

TEST(Read, GivesBalancedRunsOfThePublicFiles) {
  if (data_file("kos").empty()) GTEST_SKIP() << "no public data: set SPADIX_DATA_DIR";
  for (const char* name : {"bcsstk13", "wiki-Vote", "movietweetings-100k"})
    expect_read_like_one_process(everyone(), data_file(name));
}

const std::string banner = "%%MatrixMarket matrix coordinate real ";

TEST(Read, TakesRepeatsEitherTriangleAndFewerRowsThanRanks) {
  for (const char* text :
       {"general\n2 3 4\n2 3 1\n1 2 2\n2 3 4\n2 1 0\n", "general\n0 0 0\n",
        "skew-symmetric\n4 4 3\n4 1 1\n2 3 2\n3 1 5\n", "symmetric\n1 1 1\n1 1 7\n"}) {
    expect_read_like_one_process(everyone(), File(banner + text).path);
  }
}

TEST(Read, GivesAFloatMatrixThatSolves) {
  const World world = everyone();
  const File file(banner +
                  "symmetric\n4 4 7\n1 1 2\n2 1 -1\n2 2 2\n3 2 -1\n3 3 2\n4 3 -1\n4 4 2\n");
  const auto part = dist::read_matrix_market<float>(world, file.path);
  const auto loss = [&](const Expr& b) { return dist::sum(dist::solve(part, b)); };
  const auto [value, db] =
      spadix::value_and_grad(world, loss)(to_view(std::vector<float>(part.own_rows(), 1)));
  EXPECT_NEAR(value, 10, 1e-3);
  const std::vector<float> own = to_host(db);
  EXPECT_TRUE(is_part(Numbers(own.begin(), own.end()), {2, 3, 3, 2},
                      {part.first_row(), part.own_rows()}, 1, 1e-4));
}

TEST(Read, ThrowsOnAllRanks) {
  const World world = everyone();
  const auto error_for = [&](const std::string& text) {
    const File file(is_last_rank() ? text : banner + "symmetric\n4 4 1\n4 3 1\n");
    return error_of([&] {
      dist::read_matrix_market<double>(world,
                                       text.empty() && is_last_rank() ? "absent.mtx" : file.path);
    });
  };
  EXPECT_THAT(error_for(""), AllOf(HasSubstr("absent.mtx"), HasSubstr(from_last_rank())));
  EXPECT_THAT(error_for(banner + "general\n4 4 2\n1 1 1\n"), HasSubstr("truncated"));
  EXPECT_THAT(error_for(banner + "symmetric\n4 4 2\n4 3 1\n3 4 1\n"),
              HasSubstr("list one triangle"));
  EXPECT_THAT(error_for("%%MatrixMarket matrix array real general\n1 1\n1\n"),
              HasSubstr("only a coordinate file"));
  std::string vast = banner + "general\n4 4 1000000000000000\n";
  for (int k = 0; k < 70'000; ++k) vast += "1 1 1\n";  // too long to be called truncated at once
  EXPECT_THAT(error_for(vast), HasSubstr("a rank's share of which needs"));
  EXPECT_THAT(error_of([&] { dist::read_matrix_market<double>(world, "/dev/zero"); }),
              HasSubstr("cannot be a pipe or a device"));
  if (rank_count() > 1) {
    EXPECT_THAT(error_for(banner + "general\n5 4 0\n"), HasSubstr("but rank 0's file is 4 x 4"));
  }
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
