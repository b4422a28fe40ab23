#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <spadix/formats/structure/column_colours.hpp>

namespace spadix::detail {
namespace {

/// Each column in turn gets the first colour that its rows lack. A row's colours are bits, a word
/// of them at a time, so no row is searched.
ColumnColours first_fit(const HostRows& columns) {
  constexpr std::uint64_t all = ~std::uint64_t{0};
  ColumnColours found{0, std::vector<Index>(columns.rows(), -1)};
  std::vector<Index> left;
  left.reserve(columns.rows());
  for (Index j = 0; j < columns.rows(); ++j) {
    if (columns.length(j) > 0) left.push_back(j);
  }
  std::vector<std::uint64_t> of_row(columns.cols);
  for (Index base = 0; !left.empty(); base += 64) {
    std::fill(of_row.begin(), of_row.end(), 0);
    std::size_t kept = 0;
    for (const Index j : left) {
      const Index* begin = columns.columns.data() + columns.offsets[j];
      const Index* end = begin + columns.length(j);
      std::uint64_t taken = 0;
      for (const Index* i = begin; i != end && taken != all; ++i) taken |= of_row[*i];
      if (taken == all) {
        left[kept++] = j;
        continue;
      }
      const int bit = __builtin_ctzll(~taken);
      for (const Index* i = begin; i != end; ++i) of_row[*i] |= std::uint64_t{1} << bit;
      found.colour[j] = base + bit;
      found.count = std::max<Offset>(found.count, found.colour[j] + 1);
    }
    left.resize(kept);
  }
  return found;
}

/// The column with the fewest colours left goes next, which on a grid finds the repeating tile that
/// the natural order misses. Gives up if it needs more than `most`, which is under 32.
std::optional<ColumnColours> hardest_first(const HostRows& rows, const HostRows& columns,
                                           int most) {
  constexpr std::uint32_t coloured = ~std::uint32_t{0};
  ColumnColours found{0, std::vector<Index>(rows.cols, -1)};
  std::vector<std::uint32_t> taken(rows.cols);
  std::vector<std::uint8_t> degree(rows.cols);
  std::vector<std::vector<Index>> waiting(most + 1);  // by degree; a column may be in several
  int top = 0;
  for (Index start = 0; start < rows.cols;) {
    while (top > 0 && waiting[top].empty()) --top;
    const Index j = top > 0 ? waiting[top].back() : start++;
    if (top > 0) waiting[top].pop_back();
    if (taken[j] == coloured || columns.length(j) == 0) continue;

    const int colour = __builtin_ctz(~taken[j]);
    if (colour >= most) return std::nullopt;
    found.colour[j] = colour;
    found.count = std::max<Offset>(found.count, colour + 1);
    taken[j] = coloured;
    const std::uint32_t bit = std::uint32_t{1} << colour;
    for (Offset p = columns.offsets[j]; p < columns.offsets[j + 1]; ++p) {
      const Index i = columns.columns[p];
      for (Offset q = rows.offsets[i], end = rows.offsets[i + 1]; q < end; ++q) {
        const Index other = rows.columns[q];
        if ((taken[other] & bit) != 0) continue;
        taken[other] |= bit;
        const int own = ++degree[other];
        waiting[own].push_back(other);
        top = std::max(top, own);
      }
    }
  }
  return found;
}

}  // namespace

Offset HostRows::longest() const {
  Offset most = 0;
  for (Offset i = 0; i < rows(); ++i) most = std::max(most, length(i));
  return most;
}

HostRows HostRows::transposed() const {
  HostRows result{rows(), std::vector<Offset>(cols + 2), std::vector<Index>(columns.size())};
  for (const Index j : columns) ++result.offsets[Offset{j} + 2];
  std::partial_sum(result.offsets.begin(), result.offsets.end(), result.offsets.begin());
  for (Index i = 0; i < rows(); ++i) {
    for (Offset p = offsets[i]; p < offsets[i + 1]; ++p)
      result.columns[result.offsets[Offset{columns[p]} + 1]++] = i;
  }
  result.offsets.pop_back();
  return result;
}

ColumnColours colour_columns(const HostRows& rows, const HostRows& columns) {
  ColumnColours first = first_fit(columns);
  // No colouring has fewer than the longest row has entries.
  if (first.count > 32 || 4 * first.count <= 5 * rows.longest()) return first;
  return hardest_first(rows, columns, static_cast<int>(first.count) - 1).value_or(std::move(first));
}

}  // namespace spadix::detail
