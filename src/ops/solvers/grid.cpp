#include <cmath>
#include <spadix/formats/structure/product.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/products/spgemm.hpp>
#include <spadix/ops/solvers/grid.hpp>

namespace spadix::detail {
namespace {

/// A row is left to the smoother if its other entries add up to less than this of its diagonal.
constexpr double dominant_share = 0.2;

/// Rows are compared in the units that the candidates give their unknowns, since a coarse level's
/// own are arbitrary.
struct WeighRows {
  enum Extreme { bound, weight, inverse_weight, inverse_quotient, count };

  RowEntries rows;
  const double* values;
  const double* units;
  const double* masses;
  double noise;
  bool is_symmetric;
  double* scales;
  char* is_dominant;
  Offset* extremes;

  KOKKOS_FORCEINLINE_FUNCTION double unit(Offset i) const {
    return units[i] == 0 ? 1 : math::fabs(units[i]);
  }

  KOKKOS_FUNCTION void operator()(Offset begin, Offset end) const {
    Offset largest[count] = {};
    const auto note = [&](Extreme which, double x) {
      if (magnitude_bits(x) > largest[which]) largest[which] = magnitude_bits(x);
    };
    for (Offset i = begin; i < end; ++i) {
      double diagonal = 0;
      double sum = 0;
      for (Offset p = rows.offsets[i]; p < rows.offsets[i + 1]; ++p) {
        sum += math::fabs(values[p]) * unit(rows.columns[p]);
        diagonal = rows.columns[p] == i ? math::fabs(values[p]) : diagonal;
      }
      sum /= unit(i);
      const double others = sum - diagonal;
      double w = is_symmetric || diagonal > others ? diagonal : others;
      const bool is_null = masses != nullptr && w <= noise * masses[i];
      if (is_null) w = masses[i];
      const double inverse = 1 / w;
      scales[i] = math::sqrt(inverse);
      is_dominant[i] = is_null || others < dominant_share * diagonal ? 1 : 0;
      note(bound, sum * inverse);
      note(weight, w);
      note(inverse_weight, inverse);
      if (masses != nullptr) note(inverse_quotient, masses[i] * inverse);
    }
    for (int k = 0; k < count; ++k) Kokkos::atomic_fetch_max(extremes + k, largest[k]);
  }
};

/// For each unknown, the largest candidate at its node.
Array units_of(const Context& ctx, const Grid& grid) {
  const Offset block = grid.block;
  const Offset per_node = block * grid.candidates.cols;
  if (per_node == 1) return grid.candidates;
  Array result = grid_array(ctx, grid.a.rows(), 1);
  double* units = result.as<double>();
  const double* candidates = grid.candidates.as<const double>();
  for_each(
      ctx, "spadix::amg::units", result.rows / block,
      KOKKOS_LAMBDA(Offset node) {
        double largest = 0;
        for (Offset k = 0; k < per_node; ++k)
          largest = math::fmax(largest, math::fabs(candidates[node * per_node + k]));
        for (Offset k = 0; k < block; ++k) units[node * block + k] = largest;
      },
      4 * per_node);
  return result;
}

/// Of the symmetric tridiagonal matrix, by bisection below `high`.
double largest_eigenvalue(const std::vector<double>& diagonal, const std::vector<double>& beside,
                          double high) {
  double low = 0;
  while (high - low > 1e-3 * high && high > 1e-3) {
    const double middle = (low + high) / 2;
    double pivot = middle - diagonal[0];
    for (std::size_t k = 1; k < diagonal.size() && pivot > 0; ++k)
      pivot = middle - diagonal[k] - beside[k - 1] * beside[k - 1] / pivot;
    (pivot > 0 ? high : low) = middle;
  }
  return high;
}

/// The largest eigenvalue of W^-1 A from below, by Lanczos' method. Ten steps find one that stands
/// out, even if it belongs to a few rows among millions.
double lanczos_radius(const Context& ctx, const Grid& grid) {
  constexpr std::size_t steps = 10;
  const char* label = "spadix::amg::lanczos";
  const Offset n = grid.a.rows();
  // v is the basis vector for the scaled matrix, and x is W^-1/2 v. Neither is normalized.
  Array v = grid_array(ctx, n, 1);
  Array before = grid_array(ctx, n, 1);
  const Array x = grid_array(ctx, n, 1);
  const Array product = grid_array(ctx, n, 1);
  const double* scales = grid.scales.as<const double>();
  const double* y = product.as<const double>();
  double* scaled = x.as<double>();
  double* first = v.as<double>();
  for_each(
      ctx, label, n, KOKKOS_LAMBDA(Offset i) {
        first[i] = scrambled(i) * 0x1p-31 - 1;
        scaled[i] = scales[i] * first[i];
      });
  std::vector<double> diagonal;
  std::vector<double> beside;
  double length = length_of(ctx, v);
  for (double back = 0;; std::swap(v, before)) {
    spmm(ctx, 1, grid.a, x, 0, product);
    const double alpha = inner_product(ctx, x, product) / (length * length);
    diagonal.push_back(alpha);
    if (diagonal.size() == steps) break;
    const double* now = v.as<const double>();
    double* next = before.as<double>();
    const double shrink = 1 / length;
    for_each<true>(
        ctx, label, n, KOKKOS_LAMBDA(Offset i) {
          next[i] = shrink * (scales[i] * y[i] - alpha * now[i]) - (back > 0 ? back * next[i] : 0);
          scaled[i] = scales[i] * next[i];
        });
    length = length_of(ctx, before);
    if (!(length > 1e-8)) break;
    beside.push_back(length);
    back = length * shrink;
  }
  return largest_eigenvalue(diagonal, beside, grid.radius);
}

}  // namespace

Array grid_array(const Context& ctx, Offset rows, Offset cols, ScalarType type) {
  const auto memory = ctx.allocate<char>("spadix::amg::array", rows * cols * size_of(type));
  return {memory, memory.get(), type, ctx.own_access(), rows, cols, cols, 1};
}

Operand grid_product(const Context& ctx, const Operand& a, const Operand& b) {
  const Support support = product_support(ctx, a.support, b.support, [](Offset) {});
  Operand c{support, grid_array(ctx, 1, support.nnz())};
  spgemm(ctx, {a, b, c}, 2);
  return c;
}

std::optional<Array> mirrored_values(const Context& ctx, const Operand& a) {
  const RowEntries rows = row_entries(ctx, a.support);
  Array result = grid_array(ctx, 1, a.support.nnz());
  const double* values = a.values.as<const double>();
  double* mirrored = result.as<double>();
  const auto lacks_one = KOKKOS_LAMBDA(Offset i) {
    for (Offset p = rows.offsets[i]; p < rows.offsets[i + 1]; ++p) {
      const Offset q = position_in_row(rows, rows.columns[p], i);
      if (q < 0) return true;
      mirrored[p] = values[q];
    }
    return false;
  };
  if (find_first(ctx, "spadix::amg::mirror", rows.lines, lacks_one) < rows.lines)
    return std::nullopt;
  return result;
}

void weigh(const Context& ctx, Grid& grid) {
  const char* label = "spadix::amg::weigh";
  const Offset n = grid.a.rows();
  const Offset length = mean_length(grid.a.support);
  const Array units = units_of(ctx, grid);
  const auto flags = ctx.allocate<char>(label, n);
  const auto extremes = ctx.allocate<Offset>(label, WeighRows::count);
  grid.scales = grid_array(ctx, n, 1);
  set_numbers(ctx, label, extremes.get(), WeighRows::count, 0);
  for_pieces(
      ctx, label, n, 8, 16 + 4 * length,
      WeighRows{row_entries(ctx, grid.a.support), grid.a.values.as<const double>(),
                units.as<const double>(), grid.masses ? grid.masses->as<const double>() : nullptr,
                grid.noise, !grid.mirrored, grid.scales.as<double>(), flags.get(), extremes.get()});
  const std::vector<Offset> found = ctx.read(extremes.get(), WeighRows::count);
  grid.radius = from_magnitude_bits(found[WeighRows::bound]);
  grid.largest_weight = from_magnitude_bits(found[WeighRows::weight]);
  grid.least_weight = 1 / from_magnitude_bits(found[WeighRows::inverse_weight]);
  if (grid.masses)
    grid.least_quotient = 1 / from_magnitude_bits(found[WeighRows::inverse_quotient]);
  if (!std::isfinite(grid.radius)) return;

  // Gershgorin's bound is close for the short stencils of diffusion, and for little else.
  if (!grid.mirrored && (grid.radius > 2.01 || length > 7))
    grid.radius = std::min(grid.radius, 1.05 * lanczos_radius(ctx, grid));
  grid.radius = std::max(grid.radius, 1.0);

  const char* is_dominant = flags.get();
  const auto candidates = grid.candidates.strided<double>();
  const Offset count = grid.candidates.cols;
  const double into_range = 1 / std::sqrt(grid.largest_weight);
  for_each(
      ctx, label, n, KOKKOS_LAMBDA(Offset i) {
        for (Offset c = 0; c < count; ++c) candidates(i, c) *= is_dominant[i] != 0 ? 0 : into_range;
      });
}

}  // namespace spadix::detail
