// Reads a Matrix Market file: each rank parses one part, and sends the entries to their owners.
#include <algorithm>
#include <filesystem>
#include <numeric>
#include <spadix/dist/halo.hpp>
#include <spadix/dist/mail.hpp>
#include <spadix/error.hpp>
#include <spadix/io/file_values.hpp>
#include <spadix/io/memory.hpp>
#include <spadix/io/part_reader.hpp>

namespace spadix::detail {
namespace {

constexpr const char* read_op = "dist::read_matrix_market";

int ranks_on_this_machine(const Group& group) {
  OwnedComm machine;
  MPI_Comm_split_type(group.comm(), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine.handle);
  int ranks = 1;
  MPI_Comm_size(machine.handle, &ranks);
  return ranks;
}

/// The host memory that all ranks together take at their peak: three copies of the entries, of
/// which one is a vector's room to grow, or with few entries what `make_halo` needs.
double bytes_to_read_shares(const Context& ctx, const DeclaredSize& size, ScalarType type) {
  const double copies = ctx.on_device() ? 1 : 2;  // the instance's own may be on the host too
  const auto scalar = static_cast<double>(size_of(type));
  const double offsets = copies * sizeof(Offset) * static_cast<double>(size.rows);
  const double per_entry = 3 * (2 * sizeof(Index) + scalar);
  return offsets + std::max(size.entries * per_entry,
                            copies * sizeof(Offset) * static_cast<double>(size.cols));
}

/// Runs `body` on each rank, and throws on all if it does on one.
template <class Body>
void reading(const Context& ctx, const std::string& path, const Body& body) {
  coordinated(ctx, [&] { with_memory_errors(path, body); });
}

/// Collective. The items that this rank owns, in the order of the parts. It empties the mail.
template <class Item>
std::vector<Item> delivered(const Context& ctx, const std::string& path, Mail<Item>& mail) {
  const Route route(ctx, mail.counts());
  std::vector<Item> own;
  reading(ctx, path, [&] { own.resize(route.incoming()); });
  mail.deliver(ctx, route, [&](Offset k, const Item& item) { own[k] = item; });
  mail = Mail<Item>();
  return own;
}

std::vector<Offset> even_starts(const Group& group, Offset total) {
  std::vector<Offset> starts(group.size() + 1);
  for (int r = 0; r <= group.size(); ++r) starts[r] = share_start(total, r, group.size());
  return starts;
}

/// Collective. The fault on the earliest line is the one that a single process would report.
template <class Scalar>
void check_triangles(const Context& ctx, const Group& group, const std::string& path,
                     const PartReader<Scalar>& reader, FilePart<Scalar>& part) {
  if (reader.header().symmetry == Symmetry::general) return;
  const auto is_lower = [](const FileEntry<Scalar>& entry) { return entry.row > entry.column; };
  const bool has_lower = std::any_of(part.entries.begin(), part.entries.end(), is_lower);
  if (group.largest(part.upper.empty() ? 0 : 1) == 0 || group.largest(has_lower ? 1 : 0) == 0)
    return;

  Mail<UpperEntry> above;
  Mail<std::pair<Index, Index>> below;
  reading(ctx, path, [&] {
    const std::vector<Offset> starts = even_starts(group, reader.header().rows);
    above = {starts, [&](const auto& post) {
               for (const UpperEntry& entry : part.upper) post(entry.row, entry);
             }};
    below = {starts, [&](const auto& post) {
               for (const FileEntry<Scalar>& entry : part.entries) {
                 if (is_lower(entry)) post(entry.column, std::pair(entry.column, entry.row));
               }
             }};
    part.upper = std::vector<UpperEntry>();
  });
  const std::vector<UpperEntry> upper = delivered(ctx, path, above);
  const UpperEntry* twice = first_in_both_triangles(upper, delivered(ctx, path, below));
  Offset line = twice != nullptr ? twice->line : std::numeric_limits<Offset>::max();
  MPI_Allreduce(MPI_IN_PLACE, &line, 1, MPI_INT64_T, MPI_MIN, group.comm());
  coordinated(ctx, [&] {
    if (twice != nullptr && twice->line == line) refuse_both_triangles(reader.lines(), *twice);
  });
}

/// The entries that one part of a file lists.
template <class Scalar>
struct ListedEntries {
  /// Calls visit(entry) for each, and for the mirror images that the symmetry implies.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const FileEntry<Scalar>& entry : entries) {
      visit(entry);
      if (header.symmetry == Symmetry::general || entry.row == entry.column) continue;
      visit(FileEntry<Scalar>{entry.column, entry.row, mirror_image(header, entry.value)});
    }
  }

  MatrixHeader header;
  std::vector<FileEntry<Scalar>> entries;
};

/// Collective. It returns only if the whole file is valid.
template <class Scalar>
ListedEntries<Scalar> read_part(const Context& ctx, const Group& group, const std::string& path) {
  coordinated(ctx, [&] {
    if (std::error_code unknown; std::filesystem::is_other(path, unknown))
      throw Error(join(path, ": each rank opens the file, so it cannot be a pipe or a device"));
  });
  const int neighbours = ranks_on_this_machine(group);
  const auto check = [&](const DeclaredSize& size) {
    require_memory(join(path, ": the file declares ", size.text(), ", a rank's share of which"),
                   bytes_to_read_shares(ctx, size, scalar_type_of<Scalar>()) / group.size(),
                   neighbours);
  };
  std::optional<PartReader<Scalar>> reader;
  std::string first;
  reading(ctx, path,
          [&] { first = reader.emplace(path, group.rank(), group.size(), check).description(); });
  group.broadcast(first, 0);
  std::vector<PartSummary> summaries;
  reading(ctx, path, [&] {
    if (const std::string own = reader->description(); own != first)
      fail(read_op, path, " is ", own, ", but rank 0's file is ", first);
    summaries.resize(group.size());
    summaries[group.rank()] = reader->read();
  });
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, summaries.data(), sizeof(PartSummary), MPI_BYTE,
                group.comm());
  FilePart<Scalar> part;
  reading(ctx, path, [&] { part = reader->finish(summaries); });
  check_triangles(ctx, group, path, *reader, part);
  return {reader->header(), std::move(part.entries)};
}

/// Collective. The number of entries in each row of an even share of them.
template <class Scalar>
std::vector<Offset> count_rows(const Context& ctx, const Group& group, const std::string& path,
                               const ListedEntries<Scalar>& part) {
  Offset first = 0;
  std::vector<Offset> counts;
  Mail<Index> rows;
  reading(ctx, path, [&] {
    const std::vector<Offset> starts = even_starts(group, part.header.rows);
    first = starts[group.rank()];
    counts.resize(starts[group.rank() + 1] - first);
    rows = {starts, [&](const auto& post) {
              part.for_each([&](const FileEntry<Scalar>& entry) { post(entry.row, entry.row); });
            }};
  });
  rows.deliver(ctx, Route(ctx, rows.counts()), [&](Offset, Index row) { ++counts[row - first]; });
  return counts;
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

/// Repeats are added in the order in which they come.
template <class Scalar>
OwnRows compress_rows(const Context& ctx, std::vector<FileEntry<Scalar>> entries, Offset first,
                      Offset end) {
  const auto precedes = [](const FileEntry<Scalar>& a, const FileEntry<Scalar>& b) {
    return std::pair(a.row, a.column) < std::pair(b.row, b.column);
  };
  if (!std::is_sorted(entries.begin(), entries.end(), precedes))
    std::stable_sort(entries.begin(), entries.end(), precedes);

  OwnRows rows;
  std::vector<Offset> offsets(end - first + 1);
  std::vector<Scalar> values;
  values.reserve(entries.size());
  rows.columns.reserve(entries.size());
  using Wide = std::conditional_t<is_complex_scalar<Scalar>, Kokkos::complex<double>, double>;
  Wide sum = 0;
  for (std::size_t k = 0; k < entries.size(); ++k) {
    const FileEntry<Scalar>& entry = entries[k];
    if (k > 0 && !precedes(entries[k - 1], entry)) {
      values.back() = static_cast<Scalar>(sum += Wide(entry.value));
      continue;
    }
    ++offsets[entry.row - first + 1];
    rows.columns.push_back(entry.column);
    values.push_back(entry.value);
    sum = entry.value;
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  rows.offsets = ctx.allocate<Offset>("spadix::read::offsets", end - first + 1);
  ctx.upload(rows.offsets.get(), offsets.data(), (end - first + 1) * Offset{sizeof(Offset)});
  rows.values =
      scratch_array(ctx, "spadix::read::values", scalar_type_of<Scalar>(), 1, offsets.back());
  ctx.upload(rows.values.data, values.data(), rows.values.bytes());
  return rows;
}

template <class Scalar>
std::pair<std::shared_ptr<const Halo>, Array> read_rows(const Context& ctx,
                                                        const std::string& path) {
  const Group& group = group_of(ctx, read_op);
  const int rank = group.rank();
  ListedEntries<Scalar> part = read_part<Scalar>(ctx, group, path);
  const std::vector<Offset> starts = balanced_starts(group, count_rows(ctx, group, path, part));

  // The parts arrive in the file's order, and no position is both listed and a mirror image.
  Mail<FileEntry<Scalar>> mail;
  reading(ctx, path, [&] {
    mail = {starts, [&](const auto& post) {
              part.for_each([&](const FileEntry<Scalar>& entry) { post(entry.row, entry); });
            }};
    part.entries = std::vector<FileEntry<Scalar>>();
  });
  std::vector<FileEntry<Scalar>> own = delivered(ctx, path, mail);
  OwnRows rows;
  reading(ctx, path,
          [&] { rows = compress_rows(ctx, std::move(own), starts[rank], starts[rank + 1]); });

  const Offset cols = part.header.cols;
  const Offset own_rows = starts[rank + 1] - starts[rank];
  const Offset own_cols = part.header.rows == cols ? own_rows
                                                   : share_start(cols, rank + 1, group.size()) -
                                                         share_start(cols, rank, group.size());
  const Integers offsets{rows.offsets.get(), own_rows + 1, 1, sizeof(Offset), true};
  return {make_halo(ctx, own_rows, own_cols, offsets, std::move(rows.columns), &rows.values),
          rows.values};
}

}  // namespace

std::pair<std::shared_ptr<const Halo>, Array> read_share(const Context& ctx,
                                                         const std::string& path, ScalarType type) {
  const Region region("spadix::dist::read");
  std::pair<std::shared_ptr<const Halo>, Array> share;
  with_file_scalar(type, [&](auto zero) { share = read_rows<decltype(zero)>(ctx, path); });
  return share;
}

}  // namespace spadix::detail
