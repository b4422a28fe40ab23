#include <cmath>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/solvers/finest_grid.hpp>
#include <spadix/ops/solvers/linear_system.hpp>
#include <spadix/ops/solvers/real_form.hpp>
#include <utility>

namespace spadix::detail {
namespace {

/// The set-up's memory grows with their number, and its time with the square of that.
constexpr Offset most_candidates = 64;

template <class... Parts>
[[noreturn]] void refuse_matrix(const Parts&... cause) {
  throw SolveFailure(join("spadix::solve: ", cause...));
}

struct DiagonalEntries {
  RowEntries rows;
  const double* values;

  KOKKOS_FORCEINLINE_FUNCTION double operator()(Offset i) const {
    const Offset p = position_in_row(rows, i, i);
    return p < 0 ? 0 : values[p];
  }
};

/// Negates the rows with a negative diagonal entry, and returns each row's sign if there are any.
std::optional<Array> make_diagonal_positive(const Context& ctx, Operand& a) {
  const char* label = "spadix::amg::diagonal";
  const Offset n = a.rows();
  const DiagonalEntries diagonal{row_entries(ctx, a.support), a.values.as<const double>()};
  const auto is_not_positive = KOKKOS_LAMBDA(Offset i) { return diagonal(i) <= 0; };
  if (find_first(ctx, label, n, is_not_positive) == n) return std::nullopt;
  const auto is_zero = KOKKOS_LAMBDA(Offset i) { return diagonal(i) == 0; };
  if (const Offset row = find_first(ctx, label, n, is_zero); row < n) {
    refuse_matrix("multigrid has a zero pivot: the diagonal entry of row ", row,
                  " is absent or zero, so it needs another preconditioner or a direct solve");
  }
  Array result = grid_array(ctx, n, 1);
  const Array before = std::exchange(a.values, grid_array(ctx, 1, a.support.nnz()));
  double* signs = result.as<double>();
  double* values = a.values.as<double>();
  for_each(
      ctx, label, n,
      KOKKOS_LAMBDA(Offset i) {
        signs[i] = diagonal(i) < 0 ? -1 : 1;
        for (Offset p = diagonal.rows.offsets[i]; p < diagonal.rows.offsets[i + 1]; ++p)
          values[p] = signs[i] * diagonal.values[p];
      },
      4 * mean_length(a.support));
  ctx.fence();  // before the old values go
  return result;
}

/// With zeros where only the transpose has entries.
Operand on_symmetric_pattern(const Context& ctx, const Operand& a) {
  const Support both = united(ctx, a.support, a.support.flipped());
  const Array values = grid_array(ctx, 1, both.nnz());
  collect(ctx, *lookup(ctx, a.support, both), a.values, values);
  return in_row_order(ctx, {both, values});
}

/// Up to the rounding of an assembly.
bool equals_mirror(const Context& ctx, const Operand& a, const Array& mirror, double tolerance) {
  const DiagonalEntries diagonal{row_entries(ctx, a.support), a.values.as<const double>()};
  const double* mirrored = mirror.as<const double>();
  const auto differs = KOKKOS_LAMBDA(Offset i) {
    const double most = tolerance * diagonal(i);
    for (Offset p = diagonal.rows.offsets[i]; p < diagonal.rows.offsets[i + 1]; ++p) {
      if (math::fabs(diagonal.values[p] - mirrored[p]) > most) return true;
    }
    return false;
  };
  return find_first(ctx, "spadix::amg::is_symmetric", a.rows(), differs) == a.rows();
}

/// A constant for each unknown of a node.
void set_constants(const Context& ctx, const Array& candidates) {
  const auto out = candidates.strided<double>();
  const auto block = static_cast<Index>(candidates.cols);
  if (block == 1) return fill(ctx, candidates, 1);
  for_elements(
      ctx, "spadix::amg::constants", candidates.rows, block,
      KOKKOS_LAMBDA(Offset i, Offset j) { out(i, j) = i % block == j ? 1 : 0; });
}

/// The vectors, and then i times them.
void set_real_forms(const Context& ctx, const Array& vectors, const Array& candidates) {
  const Array own = candidates.columns(0, vectors.cols);
  fill(ctx, candidates, 0);
  copy(ctx, is_complex(vectors.type) ? vectors.part(0) : vectors, rows_of_part(own, 0));
  if (is_complex(vectors.type)) copy(ctx, vectors.part(1), rows_of_part(own, 1));
  times_i(ctx, own, candidates.columns(vectors.cols, vectors.cols));
}

Array times_signs(const Context& ctx, const Array& scales, const Array& signs) {
  const double* from = scales.as<const double>();
  double* to = signs.as<double>();
  for_each(
      ctx, "spadix::amg::diagonal", signs.rows, KOKKOS_LAMBDA(Offset i) { to[i] *= from[i]; });
  return signs;
}

}  // namespace

std::optional<Array> checked_candidates(const Context& ctx, Offset rows, int parts,
                                        const SolveOptions& options) {
  const char* op = "solve";
  const Offset most = most_candidates / parts;
  if (options.block_size < 1 || rows % options.block_size != 0) {
    fail(op, "block_size is ", options.block_size,
         ", but must be at least 1 and divide the matrix's ", rows, " rows");
  }
  const Operand& given = near_null_vectors(options.near_null_space);
  if (!given.support && given.values.rows == 0 && given.values.cols == 0) {
    if (options.block_size <= most) return std::nullopt;
    fail(op, "block_size is ", options.block_size, ", but a node of over ", most,
         " unknowns needs a near_null_space, in place of a constant for each");
  }
  if (given.support) fail(op, "near_null_space is sparse, but must be a dense view");
  const Array vectors = given.rank == 1 ? given.values.transposed() : given.values;
  if (given.rank == 3 || vectors.rows != rows || vectors.cols < 1) {
    fail(op, "near_null_space is ", to_string(given.shape()), ", but must have the matrix's ", rows,
         " rows, and a column for each vector");
  }
  if (vectors.cols > most) {
    fail(op, "near_null_space has ", vectors.cols, " vectors, but multigrid takes at most ", most);
  }
  check_operands(ctx, op, {{"near_null_space", given}});
  if (parts == 1 && is_complex(vectors.type))
    fail(op, "near_null_space is complex, but the matrix is real: list its parts as vectors");
  Array result = grid_array(ctx, parts * rows, parts * vectors.cols);
  parts == 1 ? copy(ctx, vectors, result) : set_real_forms(ctx, vectors, result);
  for (Offset j = 0; j < result.cols && rows > 0; ++j) {
    const Array vector = result.columns(j, 1);
    const double largest = largest_magnitude(ctx, vector);
    if (!std::isfinite(largest))
      fail(op, "vector ", j, " of near_null_space holds NaN or infinity");
    if (largest == 0) fail(op, "vector ", j, " of near_null_space is zero; leave it out");
    scale(ctx, std::ldexp(1.0, -std::max(std::ilogb(largest), -1022)), vector);
  }
  return result;
}

FinestGrid finest_grid(const Context& ctx, const Operand& a, bool is_symmetric, int block,
                       const std::optional<Array>& candidates) {
  const bool is_float = a.values.type == ScalarType::float32;
  Grid grid;
  grid.a = {a.support, is_float ? grid_array(ctx, 1, a.support.nnz()) : a.values};
  if (is_float) copy(ctx, a.values, grid.a.values);
  grid.block = block;
  grid.noise = (is_float ? 0.5 : 16) * epsilon_of(a.values.type);
  const std::optional<Array> signs = make_diagonal_positive(ctx, grid.a);
  if (!is_symmetric) {
    grid.mirrored = mirrored_values(ctx, grid.a);
    if (!grid.mirrored) {
      grid.a = on_symmetric_pattern(ctx, grid.a);
      grid.mirrored = mirrored_values(ctx, grid.a);
    }
    if (equals_mirror(ctx, grid.a, grid.mirrored.value(), 16 * epsilon_of(a.values.type)))
      grid.mirrored.reset();
  }
  grid.candidates = grid_array(ctx, a.rows(), candidates ? candidates->cols : block);
  candidates ? copy(ctx, *candidates, grid.candidates) : set_constants(ctx, grid.candidates);

  weigh(ctx, grid);
  if (!std::isfinite(grid.radius)) {
    refuse_matrix(std::isfinite(largest_magnitude(ctx, a.values))
                      ? "multigrid overflows on the matrix's entries, so they need scaling"
                      : "the matrix holds NaN or infinity");
  }
  return {grid, signs ? times_signs(ctx, grid.scales, *signs) : grid.scales};
}

}  // namespace spadix::detail
