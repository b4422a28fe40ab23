// spadix::dist, on one rank. It runs in the folder of this release's files.
#include <mpi.h>

#include <spadix/dist/buffers.hpp>
#include <spadix/dist/communicator.hpp>
#include <spadix/dist/dist.hpp>
#include <spadix/dist/matrix.hpp>
#include <spadix/dist/ops.hpp>
#include <stdexcept>

#include "program.hpp"

namespace released {
namespace {

namespace dist = spadix::dist;
using World = dist::Communicator<>;

/// [1 2; 0 3]
dist::Matrix<double> upper_matrix(const World& world) {
  return {world,
          2,
          2,
          vector_with<int>({0, 2, 3}),
          vector_with<std::int64_t>({0, 1, 1}),
          vector_with({1, 2, 3})};
}

void communicators() {
  static_assert(std::is_same_v<World::memory_space, Exec::memory_space>);
  const dist::Communicator deduced(Exec(), MPI_COMM_WORLD);
  static_assert(std::is_same_v<decltype(deduced), const dist::Communicator<Exec>>);
  for (const auto buffers :
       {dist::Buffers::automatic, dist::Buffers::direct, dist::Buffers::staged}) {
    const World world(Exec(), MPI_COMM_WORLD, buffers);
    EXPECT_NUMBERS((world.rank(), world.size()), 0, 1);
  }
  int calls = 0;
  deduced.together([&] { ++calls; });
  EXPECT(calls == 1);
  EXPECT(throws_error([&] { deduced.together([] { throw std::logic_error("on one rank"); }); }));
}

void distributed_matrices() {
  const World world(Exec(), MPI_COMM_WORLD);
  dist::Matrix<double, Exec::memory_space> A;
  A = upper_matrix(world);
  const Csr& local = A.local();
  EXPECT_NUMBERS((local, A.global_columns()), 1, 2, 3, 0, 1);
  const dist::Matrix<double> B = dist::read_matrix_market<double>(world, "sparse.mtx");
  EXPECT_NUMBERS((B.rows(), B.cols(), B.own_rows(), B.own_cols()), 3, 4, 3, 4);
  EXPECT_NUMBERS((B.first_row(), B.first_col(), B.local().row_offsets()), 0, 0, 0, 2, 2, 4);
}

void distributed_ops() {
  const World world(Exec(), MPI_COMM_WORLD);
  const auto on_all = [&](const Expr& e) { return spadix::evaluate<Dense>(world, e); };
  const auto A = upper_matrix(world);
  const Vector x = vector_with({1, 4});
  const Vector b = vector_with({5, 6});
  const dist::MatrixExpr twice = A.with_local(2 * A.local());
  EXPECT_NUMBERS((on_all(dist::matmul(A, x)), on_all(dist::matmul(twice, x))), 9, 12, 18, 24);
  EXPECT_NUMBERS((on_all(dist::transposed_matmul(A, x))), 1, 14);
  EXPECT_NUMBERS((spadix::evaluate<Csr>(world, dist::sddmm(A, x, b))), 5, 6, 24);
  EXPECT_NUMBERS((on_all(dist::with_halo(A, x))), 1, 4);
  EXPECT_NUMBERS((on_all(dist::solve(A, b)), on_all(dist::solve(A, b, {}))), 1, 2, 1, 2);
  EXPECT_NUMBERS((on_all(dist::solve(A, b, {spadix::Krylov::gmres, spadix::Preconditioner::none}))),
                 1, 2);
  EXPECT_NUMBERS((on_all(dist::sum(x)), on_all(dist::dot(x, b)), on_all(dist::norm(x))), 5, 29,
                 std::sqrt(17.0));
  EXPECT_NUMBERS((on_all(dist::sum_over_ranks(x)), on_all(dist::replicate(x))), 1, 4, 1, 4);
}

void distributed_training() {
  const World world(Exec(), MPI_COMM_WORLD);
  const auto A = upper_matrix(world);
  const Vector x = vector_with({1, 4});
  const Vector v = vector_with({1, 2});
  const auto loss = [&](const Expr& a, const Expr& b, const Expr& c) {
    return dist::sum(dist::replicate(c) * dist::matmul(A.with_local(a), b));
  };
  EXPECT_TUPLE(spadix::value_and_grad(world, loss)(A.local(), x, 2.0), 42, 2, 8, 8, 2, 10, 21);

  const auto squares = [](const Expr& a) { return dist::sum(square(a)); };
  const auto [value, pullback] = spadix::vjp<double>(world, squares)(x);
  EXPECT_NUMBERS((value, std::get<0>(pullback(2.0))), 17, 4, 16);
  EXPECT_TUPLE(spadix::jvp<double>(world, squares)(std::tuple(x), std::tuple(v)), 17, 18);
  EXPECT_TUPLE(spadix::hvp(world, squares)(std::tuple(x), std::tuple(v)), 2, 4);

  spadix::Sgd sgd(world, {0.25}, x);
  sgd.step(spadix::grad(world, squares)(x));
  EXPECT_NUMBERS((x), 0.5, 2);

  const auto objective = spadix::value_and_grad(
      world, [&](const Expr& p) { return dist::sum(square(dist::replicate(p) - v)); });
  spadix::Lbfgs lbfgs(world, {5, 1e-10, 20, {0}}, x);
  for (int k = 0; k < 20; ++k) {
    if (lbfgs.step([&] { return objective(x); }).status != spadix::Lbfgs::Status::moving) break;
  }
  EXPECT_NUMBERS((x), 1, 2);
}

}  // namespace
}  // namespace released

int main(int argc, char** argv) {
  using namespace released;
  MPI_Init(&argc, &argv);
  const int status =
      run_parts({communicators, distributed_matrices, distributed_ops, distributed_training});
  MPI_Finalize();
  return status;
}
