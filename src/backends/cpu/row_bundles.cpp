#include <algorithm>
#include <array>
#include <new>
#include <spadix/backends/cpu/row_bundles.hpp>
#include <spadix/backends/primitives/chains.hpp>

namespace spadix::detail {
namespace {

constexpr Offset narrow_columns = Offset{1} << 16;

/// Takes the rows a window at a time. Runs of shifted or equal rows leave it at once, and the loose
/// ones are then grouped by length.
class Bundler {
 public:
  Bundler(const RowGroups& groups, int lanes, char* memory, Offset bytes)
      : offsets_(groups.offsets.get()),
        columns_(groups.columns.get()),
        lanes_(lanes),
        next_(memory),
        limit_(memory + bytes) {}

  Bundles run(Offset first, Offset end) {
    Bundles done{next_, next_, first};
    while (done.end_row < end) {
      const Offset stop = add_window(done.end_row, end);
      if (is_full_) break;
      done.end = next_;
      done.end_row = stop;
    }
    return done;
  }

 private:
  using Kind = BundleSection::Kind;
  using Row = std::uint16_t;  // from the window's first

  static constexpr int most_rows = 1024;
  static constexpr Offset longest = 2 * longest_chain;  // so no lane of a bundle needs a carry
  static constexpr Offset least_shifted = 64;           // entries, to repay a section
  static constexpr int most_vectors = 24;

  Offset length(Offset row) const { return offsets_[row + 1] - offsets_[row]; }
  const Index* columns(Offset row) const { return columns_ + offsets_[row]; }
  Offset padded(Offset count) const { return (count + lanes_ - 1) & -Offset{lanes_}; }

  bool is_shifted(Offset row, Offset other, Index shift) const {
    const Offset count = length(row);
    if (length(other) != count) return false;
    const Index* own = columns(row);
    const Index* others = columns(other);
    if (others[0] - own[0] != shift) return false;
    Index differences = 0;
    for (Offset k = 1; k < count; ++k) differences |= (others[k] - own[k]) ^ shift;
    return differences == 0;
  }

  Offset run_length(Offset row, Offset end, Index shift) const {
    Offset last = row;
    while (last + 1 < end && is_shifted(last, last + 1, shift)) ++last;
    return last + 1 - row;
  }

  /// Null if there is no room.
  BundleSection* open(Kind kind, Offset row, Offset rows, Offset row_length, Offset entries,
                      Offset body_bytes) {
    const Offset bytes = Offset{sizeof(BundleSection)} + ceil_div(body_bytes, 8) * 8;
    is_full_ |= bytes > limit_ - next_ || bytes > max_extent;
    if (is_full_) return nullptr;
    auto* section = new (next_)
        BundleSection{offsets_[row],
                      static_cast<Index>(row),
                      first_column_,
                      static_cast<std::uint32_t>(bytes),
                      static_cast<std::uint32_t>(std::max<Offset>(summed_ - offsets_[row], 0)),
                      static_cast<std::uint16_t>(rows),
                      static_cast<std::uint16_t>(row_length),
                      kind,
                      is_narrow_};
    next_ += bytes;
    summed_ += entries;
    return section;
  }

  /// Returns how many rows from `row` on it took.
  Offset add_run(Offset row, Offset end) {
    const Offset count = length(row);
    if (count == 0 || count > longest) return 0;
    Kind kind = Kind::shifted;
    Offset rows = run_length(row, std::min(end, row + most_rows), 1) & -Offset{lanes_};
    if (rows * count < least_shifted) rows = 0;
    if (rows == 0 && count > 2 * Offset{lanes_}) {
      kind = Kind::equal;
      rows = run_length(row, std::min(end, row + lanes_), 0);
    }
    if (rows < 2) return 0;
    BundleSection* section =
        open(kind, row, rows, count, rows * count, padded(count) * Offset{sizeof(Index)});
    if (section == nullptr) return rows;
    auto* list = section->body<Index>();
    std::fill(std::copy_n(columns(row), count, list), list + padded(count), *columns(row));
    return rows;
  }

  Offset add_window(Offset first, Offset end) {
    first_ = first;
    summed_ = offsets_[first];
    loose_count_ = 0;
    Offset row = first;
    for (Offset loose_entries = 0; row < end && row - first < most_rows &&
                                   loose_entries < bundle_window &&
                                   offsets_[row] - offsets_[first] < 8 * bundle_window;) {
      const Offset taken = add_run(row, end);
      if (taken == 0) {
        loose_[loose_count_++] = static_cast<Row>(row - first);
        loose_entries += length(row);
      }
      row += std::max<Offset>(taken, 1);
    }
    find_span();
    is_narrow_ ? add_by_length<std::uint16_t>() : add_by_length<std::uint32_t>();
    return row;
  }

  void find_span() {
    auto least = static_cast<Index>(max_extent);
    Index most = 0;
    for (int k = 0; k < loose_count_; ++k) {
      const Offset begin = offsets_[first_ + loose_[k]];
      while (k + 1 < loose_count_ && loose_[k + 1] == loose_[k] + 1) ++k;
      for (Offset p = begin, end = offsets_[first_ + loose_[k] + 1]; p < end; ++p) {
        least = std::min(least, columns_[p]);
        most = std::max(most, columns_[p]);
      }
    }
    first_column_ = std::min(least, most);
    is_narrow_ = most - first_column_ < narrow_columns;
  }

  template <class Column>
  void add_by_length() {
    // Long rows miss few branches, and lose more by leaving the order in which memory is read.
    constexpr Offset long_mean = 30;
    Offset entries = 0;
    for (int k = 0; k < loose_count_; ++k)
      entries += std::min(length(first_ + loose_[k]), 5 * long_mean);
    if (entries > long_mean * loose_count_) return add_single<Column>(loose_.data(), loose_count_);

    const auto vectors = [&](Row row) {
      const Offset count = padded(length(first_ + row)) >> (lanes_ / 2);
      return std::clamp<Offset>(count, 1, most_vectors + 1);
    };
    std::array<int, most_vectors + 3> starts{};
    std::array<Row, most_rows> sorted;
    for (int k = 0; k < loose_count_; ++k) ++starts[vectors(loose_[k]) + 1];
    for (int n = 1; n <= most_vectors + 1; ++n) starts[n] += starts[n - 1];
    for (int k = 0; k < loose_count_; ++k) sorted[starts[vectors(loose_[k])]++] = loose_[k];
    Row* rest = loose_.data();
    for (int n = 1; n <= most_vectors + 1; ++n) {
      const Row* own = sorted.data() + starts[n - 1];
      const int count = starts[n] - starts[n - 1];
      const int bundled = n > most_vectors ? 0 : count & -lanes_;
      add_mixed<Column>(own, bundled, n);
      rest = std::copy(own + bundled, own + count, rest);
    }
    add_single<Column>(loose_.data(), rest - loose_.data());
  }

  Offset entries_of(const Row* rows, Offset count) const {
    Offset entries = 0;
    for (Offset k = 0; k < count; ++k) entries += length(first_ + rows[k]);
    return entries;
  }

  template <class Column>
  void add_mixed(const Row* rows, Offset count, Offset vectors) {
    if (count == 0) return;
    const Offset width = vectors * lanes_;
    BundleSection* section =
        open(Kind::mixed, first_, count, width, entries_of(rows, count),
             count * (Offset{sizeof(BundleMember)} + width * Offset{sizeof(Column)}));
    if (section == nullptr) return;
    const Index least = first_column_;
    auto* members = section->body<BundleMember>();
    for (const Row* end = rows + count; rows < end; rows += lanes_) {
      auto* list = reinterpret_cast<Column*>(members + lanes_);
      for (Offset r = 0; r < lanes_; ++r) {
        const Index* own = columns(first_ + rows[r]);
        const Offset own_length = length(first_ + rows[r]);
        members[r] = {rows[r],
                      static_cast<std::uint16_t>(offsets_[first_ + rows[r]] - offsets_[first_]),
                      static_cast<std::uint32_t>(width - own_length)};
        for (Offset k = 0; k < width; k += lanes_) {
          Column* target = list + (k + r) * lanes_;
          const auto narrowed = [&](Offset n) { return static_cast<Column>(own[k + n] - least); };
          if (lanes_ == 4 && k + 4 <= own_length) {
            for (Offset n = 0; n < 4; ++n) target[n] = narrowed(n);
          } else {
            for (Offset n = 0; n < lanes_; ++n) target[n] = k + n < own_length ? narrowed(n) : 0;
          }
        }
      }
      members = reinterpret_cast<BundleMember*>(list + width * lanes_);
    }
  }

  template <class Column>
  void add_single(const Row* rows, Offset count) {
    if (count == 0) return;
    const Offset numbers = ceil_div(count, row_number_padding) * row_number_padding;
    const Offset entries = entries_of(rows, count);
    BundleSection* section =
        open(Kind::single, first_, count, 0, entries,
             numbers * Offset{sizeof(Row)} + (entries + lanes_) * Offset{sizeof(Column)});
    if (section == nullptr) return;
    auto* own = section->body<Row>();
    std::copy_n(rows, count, own);
    auto* list = reinterpret_cast<Column*>(own + numbers);
    for (Offset k = 0; k < count; ++k) {
      const Offset row = first_ + rows[k];
      list = std::transform(
          columns(row), columns(row + 1), list,
          [least = first_column_](Index column) { return static_cast<Column>(column - least); });
    }
    std::fill_n(list, lanes_, 0);
  }

  const Offset* offsets_;
  const Index* columns_;
  int lanes_;  // 2 or 4
  char* next_;
  char* limit_;
  bool is_full_ = false;

  // Of the window.
  Offset first_ = 0;
  Offset summed_ = 0;
  Index first_column_ = 0;
  bool is_narrow_ = false;
  std::array<Row, most_rows> loose_;
  int loose_count_ = 0;
};

}  // namespace

Offset bundle_bytes(Offset rows, Offset cols, Offset entries) {
  const Offset column_bytes = cols <= narrow_columns ? 2 : 4;
  const Offset bytes = (entries + 3 * rows) * column_bytes + rows * Offset{sizeof(BundleMember)};
  return (bytes + entries / 8) / 8 * 8 + 1024;
}

Bundles bundle_rows(const RowGroups& groups, Offset first, Offset end, int lanes, char* memory,
                    Offset bytes) {
  return Bundler(groups, lanes, memory, bytes).run(first, end);
}

}  // namespace spadix::detail
