// What the tests on several ranks share. Every rank makes the same whole problem from a seed, and
// takes its part. The tests use EXPECT alone, since a rank that left early would hang the others.
#pragma once

#include <gmock/gmock.h>

#include <random>
#include <spadix/dist/dist.hpp>
#include <spadix/spadix.hpp>

namespace test {

namespace dist = spadix::dist;
using spadix::Expr;
using Exec = Kokkos::DefaultExecutionSpace;
using World = dist::Communicator<Exec>;
using Dense = spadix::Dense<double>;
using Csr = spadix::Csr<double>;
using Matrix = dist::Matrix<double>;
using Count = std::int64_t;
using Counts = std::vector<Count>;
using Numbers = std::vector<double>;
using Random = std::mt19937_64;

int my_rank();
int rank_count();
bool is_last_rank();
/// A new one, over all the ranks.
World everyone(dist::Buffers buffers = dist::Buffers::automatic);

template <class T>
Kokkos::View<T*> to_view(const std::vector<T>& items) {
  Kokkos::View<T*> view("test", items.size());
  Kokkos::deep_copy(view, Kokkos::View<const T*, Kokkos::HostSpace>(items.data(), items.size()));
  return view;
}

/// The elements of a contiguous view, as they lie in memory.
template <class View>
auto to_host(const View& view) {
  using T = typename View::non_const_value_type;
  std::vector<T> items(view.size());
  Kokkos::deep_copy(Kokkos::View<T*, Kokkos::HostSpace>(items.data(), items.size()),
                    Kokkos::View<const T*>(view.data(), view.size()));
  return items;
}

Dense to_dense(const Numbers& items, Count rows, Count cols);
Numbers random_numbers(Count count, Random& random);

/// The rows of one rank.
struct Share {
  Count first;
  Count count;

  Numbers of(const Numbers& whole, Count width = 1) const {
    return {whole.begin() + first * width, whole.begin() + (first + count) * width};
  }
};

/// 0 is even, 1 uneven, and from 2 on the ranks take turns to have no rows, one row and many.
inline constexpr int partitions = 6;
Share own_share(Count total, int partition);

struct Whole {
  Csr serial() const;
  Share entries(const Share& own) const {
    return {offsets[own.first], offsets[own.first + own.count] - offsets[own.first]};
  }
  Matrix part(const World& world, const Share& own_rows, const Share& own_cols) const;
  /// A x or A^T x, by the definition.
  Numbers times(const Numbers& x, Count width, bool transposed = false) const;

  Count rows = 0;
  Count cols = 0;
  Counts offsets = Counts(1, 0);
  Counts columns;
  Numbers values;
};

/// Unsorted, with repeats and empty rows.
Whole scattered(Count rows, Count cols, Random& random);
/// Sorted, and dominated by its diagonal; positive definite if it is symmetric.
Whole banded(Count rows, Count reach, bool symmetric, Random& random);
Whole whole_of(const Csr& matrix);

/// Whether `own` is that run of `whole`, to `tolerance` times the largest magnitude in `whole`.
testing::AssertionResult is_part(const Numbers& own, const Numbers& whole, const Share& run,
                                 Count width = 1, double tolerance = 1e-12);

/// The message of the spadix::Error, or "no error".
std::string error_of(const std::function<void()>& body);
/// What ends the message of an error on the last rank.
std::string from_last_rank();

/// Each rank has its own copy.
struct File {
  explicit File(const std::string& bytes);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  std::string path;
};

/// The path of a public matrix, or "" if the data is missing and not required.
std::string data_file(const std::string& name);

/// What MPI's profiling interface and Kokkos Tools have seen on this rank.
struct Seen {
  Count halo_bytes = 0;
  Count exchanges = 0;
  Count messages = 0;  // of halos, sent and received
  Count messages_in_kokkos_memory = 0;
  Count products_during_exchange = 0;
  Count broadcasts = 0;
  Count all_reduces = 0;
  Count communicators = 0;  // made less freed
  Count allocations = 0;
  Count kokkos_bytes = 0;  // allocated less freed
};
Seen& seen();

/// What MPI_Query_thread tells the library. MPI itself runs at MPI_THREAD_SERIALIZED, if it can.
inline int thread_level = MPI_THREAD_SINGLE;

}  // namespace test
