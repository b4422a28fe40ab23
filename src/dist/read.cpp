// Reads a Matrix Market file in two passes: one to balance the rows, and one to keep a rank's own.
#include <algorithm>
#include <filesystem>
#include <numeric>
#include <spadix/dist/halo.hpp>
#include <spadix/error.hpp>
#include <spadix/io/matrix_file.hpp>
#include <spadix/io/memory.hpp>

namespace spadix::detail {
namespace {

int ranks_on_this_machine(const Group& group) {
  OwnedComm machine;
  MPI_Comm_split_type(group.comm(), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine.handle);
  int ranks = 1;
  MPI_Comm_size(machine.handle, &ranks);
  return ranks;
}

/// The host memory that all ranks together take at their peak, which comes in `read_rows` or, with
/// few entries, in `make_halo`.
double bytes_to_read_shares(const Context& ctx, const DeclaredSize& size, ScalarType type) {
  const double copies = ctx.on_device() ? 1 : 2;  // the instance's own may be on the host too
  const auto scalar = static_cast<double>(size_of(type));
  const double offsets = copies * sizeof(Offset) * static_cast<double>(size.rows);
  const double per_entry = 2 * sizeof(Index) + 2 * sizeof(Offset) + (1 + copies) * scalar;
  return offsets + std::max(size.entries * per_entry,
                            copies * sizeof(Offset) * static_cast<double>(size.cols));
}

/// The first pass, over an even share of the rows. Collective.
RowCounts count_rows(const Context& ctx, const Group& group, const std::string& path,
                     ScalarType type) {
  const int neighbours = ranks_on_this_machine(group);
  const auto check = [&](const DeclaredSize& size) {
    require_memory(join(path, ": the file declares ", size.text(), ", a rank's share of which"),
                   bytes_to_read_shares(ctx, size, type) / group.size(), neighbours);
  };
  RowCounts file;
  coordinated(ctx, [&] {
    if (std::error_code unknown; std::filesystem::is_other(path, unknown)) {
      throw Error(
          join(path, ": each rank reads the file twice, so it cannot be a pipe or a device"));
    }
    file = with_memory_errors(
        path, [&] { return count_matrix_rows(path, group.rank(), group.size(), check); });
  });
  return file;
}

/// Where each rank's rows start, and then their total. A row weighs its entries plus one, and goes
/// to the rank in whose share of the weight its middle lies.
std::vector<Offset> balanced_starts(const Group& group, std::vector<Offset> counts) {
  const Offset own =
      std::accumulate(counts.begin(), counts.end(), static_cast<Offset>(counts.size()));
  Offset before = 0;
  Offset total = 0;
  MPI_Scan(&own, &before, 1, MPI_INT64_T, MPI_SUM, group.comm());
  MPI_Allreduce(&own, &total, 1, MPI_INT64_T, MPI_SUM, group.comm());
  before -= own;

  std::vector<Offset> starts(group.size() + 1);
  for (const Offset count : counts) {
    const double middle =
        static_cast<double>(2 * before + count + 1) / static_cast<double>(2 * total);
    ++starts[std::min(static_cast<int>(middle * group.size()) + 1, group.size())];
    before += count + 1;
  }
  MPI_Allreduce(MPI_IN_PLACE, starts.data(), group.size() + 1, MPI_INT64_T, MPI_SUM, group.comm());
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

/// Sorted, with repeats added up.
struct OwnRows {
  Buffer<Offset> offsets;
  std::vector<Offset> columns;
  Array values;
};

template <class Scalar>
OwnRows read_rows(const Context& ctx, const std::string& path, Offset first, Offset end) {
  const MatrixFile<Scalar> file = parse_matrix_rows<Scalar>(path, first, end);
  const auto position = [&](std::size_t p) {
    return std::pair(file.row_indices[p], file.columns[p]);
  };
  std::vector<std::size_t> order(file.values.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t a, std::size_t b) { return position(a) < position(b); });

  OwnRows rows;
  std::vector<Offset> offsets(end - first + 1);
  std::vector<Scalar> values;
  values.reserve(order.size());
  rows.columns.reserve(order.size());
  double sum = 0;
  for (std::size_t k = 0; k < order.size(); ++k) {
    const std::size_t p = order[k];
    if (k > 0 && position(p) == position(order[k - 1])) {
      values.back() = static_cast<Scalar>(sum += file.values[p]);
      continue;
    }
    ++offsets[file.row_indices[p] - first + 1];
    rows.columns.push_back(file.columns[p]);
    values.push_back(file.values[p]);
    sum = file.values[p];
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  rows.offsets = ctx.allocate<Offset>("spadix::read::offsets", end - first + 1);
  ctx.upload(rows.offsets.get(), offsets.data(), (end - first + 1) * Offset{sizeof(Offset)});
  rows.values =
      scratch_array(ctx, "spadix::read::values", scalar_type_of<Scalar>(), 1, offsets.back());
  ctx.upload(rows.values.data, values.data(), rows.values.bytes());
  return rows;
}

}  // namespace

std::pair<std::shared_ptr<const Halo>, Array> read_share(const Context& ctx,
                                                         const std::string& path, ScalarType type) {
  const char* op = "dist::read_matrix_market";
  const Region region("spadix::dist::read");
  Group& group = group_of(ctx, op);
  const int rank = group.rank();

  RowCounts file = count_rows(ctx, group, path, type);
  std::array<Offset, 2> extents{file.rows, file.cols};
  MPI_Bcast(extents.data(), 2, MPI_INT64_T, 0, group.comm());
  coordinated(ctx, [&] {
    if (extents[0] == file.rows && extents[1] == file.cols) return;
    fail(op, path, " is ", file.rows, " x ", file.cols, ", but rank 0's file is ", extents[0],
         " x ", extents[1]);
  });
  const std::vector<Offset> starts = balanced_starts(group, std::move(file.counts));

  OwnRows rows;
  coordinated(ctx, [&] {
    const auto read = type == ScalarType::float32 ? read_rows<float> : read_rows<double>;
    rows =
        with_memory_errors(path, [&] { return read(ctx, path, starts[rank], starts[rank + 1]); });
  });
  const Offset own_rows = starts[rank + 1] - starts[rank];
  const Offset own_cols = file.rows == file.cols ? own_rows
                                                 : file.cols * (rank + 1) / group.size() -
                                                       file.cols * rank / group.size();
  const Integers offsets{rows.offsets.get(), own_rows + 1, 1, sizeof(Offset), true};
  return {make_halo(ctx, own_rows, own_cols, offsets, std::move(rows.columns), rows.values),
          rows.values};
}

}  // namespace spadix::detail
