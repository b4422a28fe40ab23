// Strong and weak scaling on a 3-D stencil, cut into one block for each rank. Messages are counted
// through MPI's profiling interface and memory through Kokkos Tools, not by the library.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <spadix/dist/dist.hpp>
#include <spadix/spadix.hpp>

#include "traffic.hpp"

namespace {

using spadix::Expr;
namespace dist = spadix::dist;
using Exec = Kokkos::DefaultExecutionSpace;
using Count = std::int64_t;
using Point = std::array<Count, 3>;

Count held_bytes = 0;
Count peak_bytes = 0;

/// A box of cells, numbered block by block in the order of the ranks.
class Grid {
 public:
  Grid(int ranks, Count side, bool weak) {
    std::array<int, 3> dims{};
    MPI_Dims_create(ranks, 3, dims.data());
    for (int d = 0; d < 3; ++d) {
      blocks_[d] = dims[d];
      cells[d] = weak ? side * dims[d] : side;
    }
    for (int rank = 0; rank < ranks; ++rank) {
      const auto [low, size] = block(rank);
      starts_.push_back(starts_.back() + size[0] * size[1] * size[2]);
    }
  }

  /// Its first cell and its extents.
  std::pair<Point, Point> block(Count rank) const {
    Point low{};
    Point size{};
    for (int d = 2; d >= 0; rank /= blocks_[d--]) {
      low[d] = cells[d] * (rank % blocks_[d]) / blocks_[d];
      size[d] = cells[d] * (rank % blocks_[d] + 1) / blocks_[d] - low[d];
    }
    return {low, size};
  }

  /// -1 outside the box.
  Count number(const Point& cell) const {
    Count rank = 0;
    for (int d = 0; d < 3; ++d) {
      if (cell[d] < 0 || cell[d] >= cells[d]) return -1;
      rank = rank * blocks_[d] + ((cell[d] + 1) * blocks_[d] - 1) / cells[d];
    }
    const auto [low, size] = block(rank);
    Count within = 0;
    for (int d = 0; d < 3; ++d) within = within * size[d] + cell[d] - low[d];
    return starts_[rank] + within;
  }

  Point cells{};

 private:
  Point blocks_{};
  std::vector<Count> starts_ = std::vector<Count>(1, 0);
};

template <class T>
Kokkos::View<T*> to_view(const std::vector<T>& items) {
  Kokkos::View<T*> view("benchmark", items.size());
  Kokkos::deep_copy(view, Kokkos::View<const T*, Kokkos::HostSpace>(items.data(), items.size()));
  return view;
}

/// 1.1 on the diagonal, and -1 shared among the neighbours. That is so well conditioned that CG
/// takes about as many iterations on any grid.
dist::Matrix<double> stencil(const dist::Communicator<Exec>& world, const Grid& grid, int points) {
  const auto [low, size] = grid.block(world.rank());
  const Count rows = size[0] * size[1] * size[2];
  std::vector<Count> offsets(1, 0);
  std::vector<Count> columns;
  std::vector<double> values;
  columns.reserve(rows * points);
  values.reserve(rows * points);
  for (Count i = 0; i < rows; ++i) {
    const Point cell{low[0] + i / size[2] / size[1], low[1] + i / size[2] % size[1],
                     low[2] + i % size[2]};
    for (int k = 0; k < 27; ++k) {
      const Point step{k / 9 - 1, k / 3 % 3 - 1, k % 3 - 1};
      if (points == 7 && std::abs(step[0]) + std::abs(step[1]) + std::abs(step[2]) > 1) continue;
      const Count j = grid.number({cell[0] + step[0], cell[1] + step[1], cell[2] + step[2]});
      if (j >= 0) columns.push_back(j);
    }
    std::sort(columns.begin() + offsets.back(), columns.end());
    const Count own = grid.number(cell);
    for (std::size_t p = offsets.back(); p < columns.size(); ++p)
      values.push_back(columns[p] == own ? 1.1 : -1.0 / (points - 1));
    offsets.push_back(static_cast<Count>(columns.size()));
  }
  return {world, rows, rows, to_view(offsets), to_view(columns), to_view(values)};
}

Count over_ranks(Count own, MPI_Op op) {
  PMPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_INT64_T, op, MPI_COMM_WORLD);
  return own;
}

/// The slowest rank's time for each call, in milliseconds and sorted: at least three calls, and as
/// many as fill `seconds`. `traffic` is left as that of one.
std::vector<double> times_of(double seconds, const std::function<void()>& call) {
  call();
  std::vector<double> times;
  for (double total = 0; times.size() < 3 || total < 1e3 * seconds; total += times.back()) {
    MPI_Barrier(MPI_COMM_WORLD);
    traffic = {};
    const double began = MPI_Wtime();
    call();
    Exec().fence();
    const Count nanoseconds = over_ranks(static_cast<Count>(1e9 * (MPI_Wtime() - began)), MPI_MAX);
    times.push_back(static_cast<double>(nanoseconds) / 1e6);
  }
  std::sort(times.begin(), times.end());
  return times;
}

/// Returns whether every exchange sent exactly the halo.
bool measure(bool weak, Count side, int points, double seconds) {
  const dist::Communicator<Exec> world(Exec(), MPI_COMM_WORLD);
  const Grid grid(world.size(), side, weak);
  const dist::Matrix<double> A = stencil(world, grid, points);
  const Count halo = A.local().cols() - A.own_cols();
  const Count all_halos = over_ranks(halo, MPI_SUM);
  const Count most_halo = over_ranks(halo, MPI_MAX);
  const Count most_rows = over_ranks(A.own_rows(), MPI_MAX);
  if (world.rank() == 0) {
    std::printf(
        "%s: ranks=%d threads=%d grid=%ldx%ldx%ld points=%d rows_per_rank=%ld halo_per_rank=%ld\n",
        weak ? "weak" : "strong", world.size(), Exec().concurrency(), long{grid.cells[0]},
        long{grid.cells[1]}, long{grid.cells[2]}, points, long{most_rows}, long{most_halo});
  }

  bool is_exact = true;
  const auto report = [&](const char* name, Count width, const std::function<void()>& call) {
    peak_bytes = held_bytes;
    const std::vector<double> ms = times_of(seconds, call);
    const Count sent = over_ranks(traffic.bytes, MPI_SUM) / traffic.exchanges;
    const Count halo_bytes = all_halos * width * Count{sizeof(double)};
    const Count messages = over_ranks(traffic.messages, MPI_MAX) / traffic.exchanges;
    const Count peak = over_ranks(peak_bytes, MPI_MAX);
    is_exact = is_exact && sent == halo_bytes;
    if (world.rank() != 0) return;
    std::printf(
        "%-11s median_ms=%.3f least_ms=%.3f exchanges=%ld all_reduces=%ld neighbours=%ld "
        "sent_bytes=%ld "
        "halo_bytes=%ld mb_per_rank=%.1f\n",
        name, ms[ms.size() / 2], ms[0], long{traffic.exchanges}, long{traffic.all_reduces},
        long{messages}, long{sent}, long{halo_bytes}, static_cast<double>(peak) / 1e6);
  };
  const auto ones = [&](Count width) {
    spadix::Dense<double> x("benchmark", A.own_cols(), width);
    Kokkos::deep_copy(x, 1);
    return x;
  };

  {  // The value is left in the function object's pool, and with no pullback nothing is stored.
    const auto x = ones(1);
    const auto product =
        spadix::vjp(world, [&](const Expr& v) { return stop_gradient(dist::matmul(A, v)); });
    report("spmv", 1, [&] { product(x); });
    const spadix::SolveOptions cg{spadix::Krylov::cg, spadix::Preconditioner::jacobi, 1e-6};
    const auto solve =
        spadix::vjp(world, [&](const Expr& b) { return stop_gradient(dist::solve(A, b, cg)); });
    report("cg", 1, [&] { solve(x); });
  }
  for (const Count width : {1, 8}) {
    const auto x = ones(width);
    const auto loss = spadix::value_and_grad(world, [&](const Expr& a, const Expr& v) {
      return dist::sum(square(dist::matmul(A.with_local(a), v)));
    });
    report(width == 1 ? "gradient" : "gradient_8", width, [&] { loss(A.local(), x); });
  }

  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const Count resident = over_ranks(usage.ru_maxrss, MPI_MAX);
  if (world.rank() == 0) {
    std::printf("peak_resident_mb=%.0f sent_equals_halo=%s\n",
                static_cast<double>(resident) * 1024 / 1e6, is_exact ? "yes" : "no");
  }
  return is_exact;
}

void watch_memory() {
  using Kokkos::Tools::SpaceHandle;
  Kokkos::Tools::Experimental::set_allocate_data_callback(
      [](SpaceHandle, const char*, const void*, std::uint64_t size) {
        held_bytes += static_cast<Count>(size);
        peak_bytes = std::max(peak_bytes, held_bytes);
      });
  Kokkos::Tools::Experimental::set_deallocate_data_callback(
      [](SpaceHandle, const char*, const void*, std::uint64_t size) {
        held_bytes -= static_cast<Count>(size);
      });
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  const auto number = [&](int k, int otherwise) {
    return argc > k ? std::atoi(argv[k]) : otherwise;
  };
  const int side = number(2, 0);
  const int points = number(3, 7);
  const double seconds = argc > 4 ? std::atof(argv[4]) : 2;
  if ((mode != "strong" && mode != "weak") || side < 1 || side > 100'000 ||
      (points != 7 && points != 27) || !(seconds >= 0) || argc > 5) {
    std::fputs(
        "Usage: mpirun -n P distributed_stencil strong|weak SIDE [7|27] [SECONDS]\n"
        "The whole grid (strong) or each rank's block (weak) has SIDE^3 cells.\n",
        stderr);
    return 2;
  }
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  bool is_exact = false;
  try {
    const Kokkos::ScopeGuard kokkos;
    watch_memory();
    is_exact = measure(mode == "weak", side, points, seconds);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "distributed_stencil: %s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
  return is_exact ? 0 : 1;
}
