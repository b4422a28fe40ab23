// One level of a multigrid while it is being set up, in double whatever the matrix holds.
#pragma once

#include <optional>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

struct Grid {
  /// In row order, without repeats.
  Operand a;
  /// The values of the transpose, on the same pattern. None if it is symmetric.
  std::optional<Array> mirrored;
  /// The unknowns of a node.
  int block = 1;
  /// What the next level must reproduce: the near null space, with a row for each unknown.
  Array candidates;
  /// The diagonal entries that the finest matrix's diagonal alone would give here. Rounding errors
  /// in `a` are in proportion to them. None on the finest level.
  std::optional<Array> masses;
  /// A diagonal entry under this times its mass is taken for the rounding error of a zero.
  double noise = 0;

  // What `weigh` finds.

  /// W^-1/2, where the smoother divides by the diagonal matrix W.
  Array scales;
  /// A bound on the eigenvalues of W^-1 A, or a safe estimate. Not finite unless all of `a` is.
  double radius = 0;
  double least_weight = 0;
  double largest_weight = 0;
  /// The least ratio of a weight to its mass, which bounds the finest level's least eigenvalue.
  double least_quotient = 1;

  bool is_scalar() const { return block == 1 && candidates.cols == 1; }
};

/// Finds the smoother's weights. It also zeroes the candidates in rows that the smoother solves
/// alone, such as those of fixed unknowns.
void weigh(const Context& ctx, Grid& grid);

/// The values of the transpose, on a's own pattern. None if the pattern lacks a place for one.
std::optional<Array> mirrored_values(const Context& ctx, const Operand& a);

/// Uninitialized and contiguous. Its memory goes with it, where a pool would keep it.
Array grid_array(const Context& ctx, Offset rows, Offset cols,
                 ScalarType type = ScalarType::float64);

/// a b, in such an array.
Operand grid_product(const Context& ctx, const Operand& a, const Operand& b);

/// Where a sorted row has a column, or -1.
KOKKOS_FORCEINLINE_FUNCTION Offset position_in_row(const RowEntries& a, Offset row, Offset column) {
  const Span line = a.line(row);
  const Index* columns = a.columns + line.begin;
  const Offset k = bisect(line.size(), [&](Offset n) { return columns[n] >= column; });
  return k < line.size() && columns[k] == column ? line.begin + k : -1;
}

/// Bits that look random, and depend on nothing but i.
KOKKOS_FORCEINLINE_FUNCTION std::uint32_t scrambled(Offset i) {
  std::uint64_t bits = static_cast<std::uint64_t>(i + 1) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ bits >> 29) * 0x9E3779B97F4A7C15U;
  return static_cast<std::uint32_t>((bits ^ bits >> 32) * 0x9E3779B97F4A7C15U >> 32);
}

/// Magnitudes, and NaN above them, are in the order of their bits. So an integer atomic finds the
/// largest, whatever the order of the threads.
KOKKOS_FORCEINLINE_FUNCTION Offset magnitude_bits(double x) {
  Offset bits = 0;
  memcpy(&bits, &x, sizeof bits);
  return bits & INT64_MAX;
}
KOKKOS_FORCEINLINE_FUNCTION double from_magnitude_bits(Offset bits) {
  double x = 0;
  memcpy(&x, &bits, sizeof x);
  return x;
}

}  // namespace spadix::detail
