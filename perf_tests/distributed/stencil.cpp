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

  Count first_number(int rank) const { return starts_[rank]; }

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

struct Rows {
  Count count = 0;
  Kokkos::View<Count*> offsets;
  Kokkos::View<Count*> columns;
  Kokkos::View<double*> values;
};

/// 1.1 on the diagonal, and -1 shared among the neighbours. That is so well conditioned that CG
/// takes about as many iterations on any grid. `alone` leaves out the other ranks' columns.
Rows stencil(int rank, const Grid& grid, int points, bool alone) {
  const auto [low, size] = grid.block(rank);
  const Count rows = size[0] * size[1] * size[2];
  const Count first = alone ? grid.first_number(rank) : 0;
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
      if (j >= first && (!alone || j < first + rows)) columns.push_back(j - first);
    }
    std::sort(columns.begin() + offsets.back(), columns.end());
    const Count own = grid.number(cell) - first;
    for (std::size_t p = offsets.back(); p < columns.size(); ++p)
      values.push_back(columns[p] == own ? 1.1 : -1.0 / (points - 1));
    offsets.push_back(static_cast<Count>(columns.size()));
  }
  return {rows, to_view(offsets), to_view(columns), to_view(values)};
}

Count over_ranks(Count own, MPI_Op op) {
  PMPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_INT64_T, op, MPI_COMM_WORLD);
  return own;
}

double over_ranks(double own, MPI_Op op) {
  PMPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
  return own;
}

rusage usage() {
  rusage so_far{};
  getrusage(RUSAGE_SELF, &so_far);
  return so_far;
}

double median(std::vector<double> numbers) {
  std::sort(numbers.begin(), numbers.end());
  return numbers[numbers.size() / 2];
}

/// One number for each call.
struct Timings {
  double least_ms() const { return *std::min_element(ms.begin(), ms.end()); }

  std::vector<double> ms;               // of the slowest rank
  std::vector<double> mean_ms;          // over the ranks
  std::vector<double> mpi_share;        // of `ms`, on average over the ranks
  std::vector<double> least_mpi_share;  // on the rank that waits least
  std::vector<double> page_faults;      // on all ranks
};

/// At least three calls, and as many as fill `seconds`. `traffic` is left as that of one.
Timings times_of(double seconds, const std::function<void()>& call) {
  call();
  const double ranks = over_ranks(1.0, MPI_SUM);
  Timings all;
  for (double total = 0; all.ms.size() < 3 || total < 1e3 * seconds; total += all.ms.back()) {
    const long faults = usage().ru_minflt;
    MPI_Barrier(MPI_COMM_WORLD);
    traffic = {};
    const double began = MPI_Wtime();
    call();
    Exec().fence();
    const double own = MPI_Wtime() - began;
    const double slowest = over_ranks(own, MPI_MAX);
    all.ms.push_back(1e3 * slowest);
    all.mean_ms.push_back(1e3 * over_ranks(own, MPI_SUM) / ranks);
    all.mpi_share.push_back(over_ranks(traffic.seconds, MPI_SUM) / ranks / slowest);
    all.least_mpi_share.push_back(over_ranks(traffic.seconds, MPI_MIN) / slowest);
    all.page_faults.push_back(over_ranks(static_cast<double>(usage().ru_minflt - faults), MPI_SUM));
  }
  return all;
}

struct Triad {
  Kokkos::View<double*> a;
  Kokkos::View<double*> b;
  Kokkos::View<double*> c;

  KOKKOS_FUNCTION void operator()(Count k) const { a(k) += b(k) * c(k); }
};

/// What the ranks manage side by side, with no messages.
void measure_yardsticks(int rank, const Grid& grid, int points, double seconds) {
  const auto report = [&](const char* name, Count bytes, const std::function<void()>& call) {
    const Timings times = times_of(seconds, call);
    const double megabytes = static_cast<double>(over_ranks(bytes, MPI_SUM)) / 1e6;
    if (rank != 0) return;
    std::printf("%-11s median_ms=%.3f least_ms=%.3f mean_rank_ms=%.3f gb_per_s=%.2f\n", name,
                median(times.ms), times.least_ms(), median(times.mean_ms),
                megabytes / median(times.ms));
  };
  const Rows rows = stencil(rank, grid, points, true);
  const spadix::Csr<double> block(Exec(), rows.count, rows.count, rows.offsets, rows.columns,
                                  rows.values);
  const spadix::Dense<double> x("benchmark", rows.count, 1);
  Kokkos::deep_copy(x, 1);
  const auto product =
      spadix::vjp(Exec(), [&](const Expr& v) { return stop_gradient(spadix::matmul(block, v)); });
  // A value and a column for each entry; an offset, x and y for each row.
  const Count bytes = 12 * block.nnz() + 24 * rows.count;
  report("local_spmv", bytes, [&] { product(x); });

  // It covers as much memory as the product, so the caches help both alike.
  const Count length = bytes / 24;
  const auto ones = [&] { return to_view(std::vector<double>(length, 1)); };
  const Triad triad{ones(), ones(), ones()};
  const Kokkos::RangePolicy<Exec, Kokkos::IndexType<Count>> all(0, length);
  report("stream", 32 * length, [&] { Kokkos::parallel_for("benchmark", all, triad); });
}

/// hypre's messages and memory are its own, so this has only the time and the iterations.
[[maybe_unused]] void measure_multigrid(const dist::Communicator<Exec>& world,
                                        const dist::Matrix<double>& A,
                                        const spadix::Dense<double>& b, double seconds) {
  spadix::SolveOptions options{spadix::Krylov::cg, spadix::Preconditioner::amg, 1e-6};
  options.report = std::make_shared<spadix::SolveReport>();
  const auto solve =
      spadix::vjp(world, [&](const Expr& v) { return stop_gradient(dist::solve(A, v, options)); });
  const Timings times = times_of(seconds, [&] { solve(b); });
  if (world.rank() != 0) return;
  std::printf("%-11s median_ms=%.3f least_ms=%.3f iterations=%ld\n", "amg", median(times.ms),
              times.least_ms(), long{options.report->iterations});
}

/// Returns whether every exchange sent exactly the halo.
bool measure(bool weak, Count side, int points, double seconds) {
  const dist::Communicator<Exec> world(Exec(), MPI_COMM_WORLD);
  const Grid grid(world.size(), side, weak);
  const auto A = [&] {
    const Rows own = stencil(world.rank(), grid, points, false);
    return dist::Matrix<double>(world, own.count, own.count, own.offsets, own.columns, own.values);
  }();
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
    const Timings times = times_of(seconds, call);
    const Count sent = over_ranks(traffic.bytes, MPI_SUM) / traffic.exchanges;
    const Count halo_bytes = all_halos * width * Count{sizeof(double)};
    const Count messages = over_ranks(traffic.messages, MPI_MAX) / traffic.exchanges;
    const Count peak = over_ranks(peak_bytes, MPI_MAX);
    is_exact = is_exact && sent == halo_bytes;
    if (world.rank() != 0) return;
    std::printf(
        "%-11s median_ms=%.3f least_ms=%.3f exchanges=%ld all_reduces=%ld neighbours=%ld "
        "sent_bytes=%ld "
        "halo_bytes=%ld mb_per_rank=%.1f mpi_share=%.3f least_mpi_share=%.3f page_faults=%.0f\n",
        name, median(times.ms), times.least_ms(), long{traffic.exchanges},
        long{traffic.all_reduces}, long{messages}, long{sent}, long{halo_bytes},
        static_cast<double>(peak) / 1e6, median(times.mpi_share), median(times.least_mpi_share),
        median(times.page_faults));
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

  const Count resident = over_ranks(Count{usage().ru_maxrss}, MPI_MAX);
  measure_yardsticks(world.rank(), grid, points, seconds);  // after that, which they would raise
#ifdef SPADIX_HAS_HYPRE
  measure_multigrid(world, A, ones(1), seconds);
#endif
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
