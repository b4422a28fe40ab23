#include "ranks.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace test {
namespace {

/// Kokkos reports where the header of a block starts, but not its size.
constexpr std::uint64_t header_bytes = 128;

bool exchanging = false;
std::map<const char*, std::uint64_t> blocks;

bool is_in_kokkos_memory(const void* pointer) {
  auto found = blocks.upper_bound(static_cast<const char*>(pointer));
  if (found == blocks.begin()) return false;
  --found;
  const std::uint64_t offset =
      reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(found->first);
  return offset < header_bytes + found->second;
}

void note_message(const void* buffer) {
  ++seen().messages;
  if (is_in_kokkos_memory(buffer)) ++seen().messages_in_kokkos_memory;
  exchanging = true;
}

void listen() {
  namespace tools = Kokkos::Tools::Experimental;
  using Kokkos::Tools::SpaceHandle;
  tools::set_allocate_data_callback(
      [](SpaceHandle, const char*, const void* at, std::uint64_t size) {
        ++seen().allocations;
        seen().kokkos_bytes += static_cast<Count>(size);
        blocks[static_cast<const char*>(at)] = size;
      });
  tools::set_deallocate_data_callback(
      [](SpaceHandle, const char*, const void* at, std::uint64_t size) {
        seen().kokkos_bytes -= static_cast<Count>(size);
        blocks.erase(static_cast<const char*>(at));
      });
  tools::set_begin_parallel_for_callback([](const char* label, std::uint32_t, std::uint64_t*) {
    const std::string name = label;
    if (exchanging && (name.find("spadix::spmm") == 0 || name.find("spadix::sddmm") == 0))
      ++seen().products_during_exchange;
  });
}

}  // namespace

Seen& seen() {
  static Seen all;
  return all;
}

int my_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int rank_count() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

bool is_last_rank() { return my_rank() + 1 == rank_count(); }

World everyone(dist::Buffers buffers) { return {Exec(), MPI_COMM_WORLD, buffers}; }

Dense to_dense(const Numbers& items, Count rows, Count cols) {
  Dense view("test", rows, cols);
  Kokkos::deep_copy(view, spadix::Dense<const double, Kokkos::HostSpace>(items.data(), rows, cols));
  return view;
}

Numbers random_numbers(Count count, Random& random) {
  Numbers items(count);
  for (double& x : items) x = std::uniform_real_distribution<double>(-1, 1)(random);
  return items;
}

Share own_share(Count total, int partition) {
  const Count ranks = rank_count();
  const auto start = [&](Count rank) {
    if (partition == 0) return total * rank / ranks;
    if (partition == 1) return total * rank * rank / (ranks * ranks);
    // Counting on from the rank with many rows, the others have 0, 1 and 2, or 1, 2 and 0.
    const auto few = [&](Count r) {
      return ((r + partition) % ranks + (partition < 4 ? 2 : 0)) % 3;
    };
    Count small = 0;
    Count before = 0;
    bool has_passed_large = false;
    for (Count r = 0; r < ranks; ++r) {
      const bool is_large = (r + partition) % ranks == 0;
      small += is_large ? 0 : few(r);
      before += is_large || r >= rank ? 0 : few(r);
      has_passed_large = has_passed_large || (is_large && r < rank);
    }
    return before + (has_passed_large ? total - small : 0);
  };
  return {start(my_rank()), start(my_rank() + 1) - start(my_rank())};
}

Csr Whole::serial() const {
  return {Exec(), rows, cols, to_view(offsets), to_view(columns), to_view(values)};
}

Matrix Whole::part(const World& world, const Share& own_rows, const Share& own_cols) const {
  const Share own = entries(own_rows);
  Counts starts;
  for (Count i = 0; i <= own_rows.count; ++i)
    starts.push_back(offsets[own_rows.first + i] - own.first);
  const Counts listed(columns.begin() + own.first, columns.begin() + own.first + own.count);
  return {world,           own_rows.count,  own_cols.count,
          to_view(starts), to_view(listed), to_view(own.of(values))};
}

Numbers Whole::times(const Numbers& x, Count width, bool transposed) const {
  Numbers y((transposed ? cols : rows) * width);
  for (Count i = 0; i < rows; ++i) {
    for (Count p = offsets[i]; p < offsets[i + 1]; ++p) {
      const Count to = transposed ? columns[p] : i;
      const Count from = transposed ? i : columns[p];
      for (Count k = 0; k < width; ++k) y[to * width + k] += values[p] * x[from * width + k];
    }
  }
  return y;
}

Whole scattered(Count rows, Count cols, Random& random) {
  Whole a{rows, cols, Counts(1, 0), {}, {}};
  for (Count i = 0; i < rows; ++i) {
    for (auto k = random() % 6; k > 0; --k)
      a.columns.push_back(static_cast<Count>(random() % cols));
    a.offsets.push_back(static_cast<Count>(a.columns.size()));
  }
  a.values = random_numbers(a.offsets.back(), random);
  return a;
}

Whole banded(Count rows, Count reach, bool symmetric, Random& random) {
  Whole a{rows, rows, Counts(1, 0), {}, {}};
  const Numbers noise = random_numbers(3 * rows, random);
  for (Count i = 0; i < rows; ++i) {
    for (Count j = std::max<Count>(i - reach, 0); j <= std::min(i + reach, rows - 1); ++j) {
      a.columns.push_back(j);
      const double value = noise[symmetric ? i + j : 2 * i + j];
      a.values.push_back(i == j ? 2 + value / 2 : value / static_cast<double>(2 * reach));
    }
    a.offsets.push_back(static_cast<Count>(a.columns.size()));
  }
  return a;
}

Whole whole_of(const Csr& matrix) {
  const auto columns = to_host(matrix.columns());
  return {matrix.rows(), matrix.cols(), to_host(matrix.row_offsets()),
          Counts(columns.begin(), columns.end()), to_host(matrix.values())};
}

testing::AssertionResult is_part(const Numbers& own, const Numbers& whole, const Share& run,
                                 Count width, double tolerance) {
  const Numbers expected = run.of(whole, width);
  if (own.size() != expected.size())
    return testing::AssertionFailure() << own.size() << " elements for " << expected.size();
  double largest = 0;
  for (const double x : whole) largest = std::max(largest, std::abs(x));
  for (std::size_t k = 0; k < own.size(); ++k) {
    if (std::abs(own[k] - expected[k]) <= tolerance * largest) continue;
    return testing::AssertionFailure()
           << "on rank " << my_rank() << ", element " << k << " is " << own[k] << " for "
           << expected[k] << ", off by " << own[k] - expected[k];
  }
  return testing::AssertionSuccess();
}

std::string error_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const spadix::Error& error) {
    return error.what();
  }
  return "no error";
}

std::string from_last_rank() {
  return spadix::detail::join("[rank ", rank_count() - 1, " of ", rank_count(), "]");
}

File::File(const std::string& bytes)
    : path(std::filesystem::temp_directory_path() / ("spadix-dist-" + std::to_string(getpid()))) {
  std::ofstream(path, std::ios::binary) << bytes;
}

File::~File() { std::remove(path.c_str()); }

std::string data_file(const std::string& name) {
  const char* given = std::getenv("SPADIX_DATA_DIR");
  const std::string folder = given != nullptr ? given : SPADIX_SOURCE_DIR "/../shared/data";
  const bool is_missing = !std::filesystem::exists(folder + "/matrices");
  return is_missing && std::getenv("SPADIX_REQUIRE_DATA") == nullptr
             ? ""
             : folder + "/matrices/" + name + ".mtx.gz";
}

}  // namespace test

int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request* request) {
  int size = 0;
  PMPI_Type_size(datatype, &size);
  test::seen().halo_bytes += test::Count{count} * size;
  test::note_message(buf);
  return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Irecv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request* request) {
  test::note_message(buf);
  return PMPI_Irecv(buf, count, datatype, source, tag, comm, request);
}

int MPI_Waitall(int count, MPI_Request array_of_requests[], MPI_Status* array_of_statuses) {
  ++test::seen().exchanges;
  test::exchanging = false;
  return PMPI_Waitall(count, array_of_requests, array_of_statuses);
}

int MPI_Query_thread(int* provided) {
  *provided = test::thread_level;
  return MPI_SUCCESS;
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  ++test::seen().broadcasts;
  return PMPI_Bcast(buffer, count, datatype, root, comm);
}

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  ++test::seen().all_reduces;
  return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm* newcomm) {
  const int status = PMPI_Comm_create(comm, group, newcomm);
  if (*newcomm != MPI_COMM_NULL) ++test::seen().communicators;
  return status;
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* newcomm) {
  ++test::seen().communicators;
  return PMPI_Comm_dup(comm, newcomm);
}

int MPI_Comm_free(MPI_Comm* comm) {
  --test::seen().communicators;
  return PMPI_Comm_free(comm);
}

// What needs MPI to be uninitialized or finalized can only be tested here.
int main(int argc, char** argv) {
  using namespace test;
  testing::InitGoogleMock(&argc, argv);
  const Kokkos::ScopeGuard kokkos;
  listen();
  const std::string before = error_of([] { everyone(); });

  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  int status = RUN_ALL_TESTS();
  MPI_Allreduce(MPI_IN_PLACE, &status, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  const World late = everyone();
  MPI_Finalize();

  const std::string after = error_of([&] { late.together([] {}); });
  if (before.find("not initialized") == std::string::npos ||
      after.find("finalized") == std::string::npos) {
    std::fprintf(stderr, "before MPI_Init: %s\nafter MPI_Finalize: %s\n", before.c_str(),
                 after.c_str());
    return 1;
  }
  return status;
}
