#include <algorithm>
#include <spadix/backends/primitives/loops.hpp>
#include <spadix/ops/solvers/profile.hpp>

namespace spadix::detail {
namespace {

constexpr Offset rows_in_a_piece = 32;

struct PieceProfile {
  double asymmetry;
  double asymmetries;
  double imbalance;
  double largest_ratio;
  double ratios;
  int positive;
  int negative;
  int longest_row;
  /// Rows that are not like the first of their two, and of their three.
  std::int16_t unpaired;
  std::int16_t untripled;
};

template <class T>
struct ProfileRows {
  /// Keeps a few rows without a diagonal from deciding the mean.
  static constexpr double most_ratio = 100;

  const Offset* offsets;
  const Index* columns;
  const T* values;
  Offset rows;
  PieceProfile* pieces;

  KOKKOS_FUNCTION static double magnitude(double x) { return x < 0 ? -x : x; }
  KOKKOS_FUNCTION static void raise(double& peak, double x) { peak = x > peak ? x : peak; }

  KOKKOS_FUNCTION double at(Offset i, Offset j) const {
    Offset low = offsets[i];
    const Offset end = offsets[i + 1];
    for (Offset high = end; high - low > 8;) {
      const Offset middle = low + (high - low) / 2;
      if (columns[middle] <= j) {
        low = middle;
      } else {
        high = middle;
      }
    }
    while (low < end && columns[low] < j) ++low;
    return low < end && columns[low] == j ? static_cast<double>(values[low]) : 0;
  }

  KOKKOS_FUNCTION bool is_like(Offset i, Offset first) const {
    const Offset length = offsets[i + 1] - offsets[i];
    return length > 0 && length == offsets[first + 1] - offsets[first] &&
           columns[offsets[i]] == columns[offsets[first]] &&
           columns[offsets[i + 1] - 1] == columns[offsets[first + 1] - 1];
  }

  KOKKOS_FUNCTION void add_row(Offset i, PieceProfile& piece) const {
    double diagonal = 0;
    double others = 0;
    double sum = 0;
    double difference = 0;
    for (Offset p = offsets[i]; p < offsets[i + 1]; ++p) {
      const auto value = static_cast<double>(values[p]);
      sum += value;
      if (columns[p] == i) {
        diagonal = value;
        continue;
      }
      const double mirrored = at(columns[p], i);
      others += magnitude(value);
      difference += magnitude(value - mirrored);
      // The other row may not store the entry, and may be far smaller than this one.
      if (mirrored == 0 && value != 0) {
        const double other = magnitude(at(columns[p], columns[p]));
        raise(piece.asymmetry, magnitude(value) / (magnitude(value) + other));
      }
    }
    const double size = magnitude(diagonal) + others;
    if (difference > 0) {
      const double share = difference < size ? difference / size : 1;
      raise(piece.asymmetry, share);
      piece.asymmetries += share;
    }
    if (size > 0) raise(piece.imbalance, magnitude(sum) / size);
    const double ratio =
        others < most_ratio * magnitude(diagonal) ? others / magnitude(diagonal) : most_ratio;
    raise(piece.largest_ratio, ratio);
    piece.ratios += ratio;
    if (diagonal > 0) ++piece.positive;
    if (diagonal < 0) ++piece.negative;
    const auto length = static_cast<int>(offsets[i + 1] - offsets[i]);
    if (length > piece.longest_row) piece.longest_row = length;
    if (!is_like(i, i - i % 2)) ++piece.unpaired;
    if (!is_like(i, i - i % 3)) ++piece.untripled;
  }

  KOKKOS_FUNCTION void operator()(Offset k) const {
    PieceProfile piece{};
    for (Offset i = k * rows_in_a_piece; i < (k + 1) * rows_in_a_piece && i < rows; ++i)
      add_row(i, piece);
    pieces[k] = piece;
  }
};

}  // namespace

MatrixProfile profile_of(const Context& ctx, const Operand& a) {
  const char* label = "spadix::solve::profile";
  const Offset rows = a.rows();
  if (rows == 0) return {};
  const Offset count = ceil_div(rows, rows_in_a_piece);
  const Buffer<char> memory = ctx.scratch(label, count * Offset{sizeof(PieceProfile)});
  auto* pieces = reinterpret_cast<PieceProfile*>(memory.get());
  const auto groups = row_groups(ctx, a.support);
  with_scalar(a.values.type, [&](auto zero) {
    using T = decltype(zero);
    for_each(ctx, label, count,
             ProfileRows<T>{groups->offsets.get(), groups->columns.get(), a.values.as<const T>(),
                            rows, pieces},
             16 * (rows_in_a_piece + groups->entries / count));
  });

  MatrixProfile all;
  Offset unpaired = 0;
  Offset untripled = 0;
  for (const PieceProfile& piece : ctx.read(pieces, count)) {
    all.asymmetry = std::max(all.asymmetry, piece.asymmetry);
    all.mean_asymmetry += piece.asymmetries / static_cast<double>(rows);
    all.imbalance = std::max(all.imbalance, piece.imbalance);
    all.largest_ratio = std::max(all.largest_ratio, piece.largest_ratio);
    all.mean_ratio += piece.ratios / static_cast<double>(rows);
    all.positive += piece.positive;
    all.negative += piece.negative;
    all.longest_row = std::max<Offset>(all.longest_row, piece.longest_row);
    unpaired += piece.unpaired;
    untripled += piece.untripled;
  }
  if (rows % 2 == 0 && unpaired <= rows / 20) all.block_size = 2;
  if (rows % 3 == 0 && untripled <= rows / 20) all.block_size = 3;
  return all;
}

}  // namespace spadix::detail
