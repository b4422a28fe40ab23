#include <algorithm>
#include <cmath>
#include <spadix/backends/cpu/one_column_scatter.hpp>
#include <spadix/formats/structure/blocks.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/ops/implicit/tall_matrix.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/pointwise/split_mix.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/solvers/panel_kernels.hpp>
#include <spadix/ops/solvers/supplied.hpp>

namespace spadix::detail {
namespace {

/// Values within 2 to this power of 1 are used where they lie.
constexpr int safe_exponent = 100;
/// The largest value is squared at 2 to this power, which leaves the most range below it.
constexpr int squared_exponent = 460;

/// Turns the squared norms of `boost` times the columns into the scales that make them even. The
/// peaks are the largest square, the largest reciprocal of one, and 1 if one is 0.
struct SurveyColumns : PanelKernel<double, 0, 3, Reduction::peak> {
  double* squares;
  double* is_used;
  int boost;

  KOKKOS_FUNCTION void operator()(Offset j, Factors<double> /*f*/, Totals peaks) const {
    constexpr std::int64_t bias = 1023;
    const double square = squares[j];
    std::int64_t bits = 0;
    memcpy(&bits, &square, sizeof bits);
    const std::int64_t field = bias + boost - ((bits >> 52) / 2 - bias / 2);
    bits = (field < 2 * bias ? field : 2 * bias) << 52;
    double scale = 0;
    memcpy(&scale, &bits, sizeof bits);
    const double reciprocal = 1 / square;
    squares[j] = square > 0 ? scale : 0;
    is_used[j] = square > 0 ? 1 : 0;
    raise_peak(peaks[0], square);
    raise_peak(peaks[1], square > 0 ? reciprocal : 0);
    raise_peak(peaks[2], square > 0 ? 0 : 1);
  }
};

struct ScaleLines {
  const double* given;
  const double* scales;
  double* values;
  bool of_rows;

  KOKKOS_FUNCTION void operator()(Offset p, Offset i, Offset j) const {
    values[p] = given[p] * scales[of_rows ? i : j];
  }
};

struct PanelPeaks : PanelKernel<double, 0, 1, Reduction::peak> {
  const double* x;

  KOKKOS_FUNCTION void operator()(Offset k, Factors<double> /*f*/, Totals peaks) const {
    raise_peak(peaks[0], x[k]);
  }
};

/// In two factors, since the power alone may be out of range.
struct ShiftColumns : PanelKernel<double, 2, 0> {
  PerColumn first;
  PerColumn second;
  double* x;

  KOKKOS_FUNCTION void prepare(int j, double* f) const {
    f[0] = first[j];
    f[1] = second[j];
  }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<double> f, Totals /*totals*/) const {
    x[k] = x[k] * f[0] * f[1];
  }
};

Operand with_scaled_lines(const Context& ctx, const Operand& a, const Array& scales, bool of_rows) {
  const Array values = new_panel(ctx, 1, a.values.cols);
  for_entries(ctx, "spadix::lstsq::scale", a.support.structure,
              ScaleLines{a.values.as<double>(), scales.as<double>(), values.as<double>(),
                         of_rows != a.support.transposed});
  return {a.support, values};
}

/// Null unless a CPU gains from it.
OneColumnScatter* scatter_of(const Context& ctx, const Support& a) {
  if (ctx.schedule() != Schedule::tiles || a.transposed) return nullptr;
  const auto kept = a.structure->cached(
      ctx, [&] { return std::make_unique<OneColumnScatter>(ctx, *row_groups(ctx, a), a.cols()); },
      nullptr, {ctx.threads()});
  return (*kept)->pays() ? kept->get() : nullptr;
}

Array column_squares(const Context& ctx, const Operand& a, double factor) {
  Array result = new_panel(ctx, a.cols(), 1);
  if (OneColumnScatter* scatter = scatter_of(ctx, a.support)) {
    scatter->sum_squares(ctx, "spadix::lstsq::norms", a.values.as<double>(), factor,
                         result.as<double>());
    return result;
  }
  const Array squares = new_panel(ctx, 1, a.values.cols);
  axpby(ctx, factor, a.values, 0, squares);
  pointwise::square.run(ctx, squares, squares, squares);
  const Array ones = new_panel(ctx, a.rows(), 1);
  fill(ctx, ones, 1);
  spmm(ctx, 1, {a.support.flipped(), squares}, ones, 0, result);
  return result;
}

}  // namespace

TallMatrix::TallMatrix(const Context& ctx, const char* op, const Operand& a, bool copies) {
  Operand stored = in_row_order(ctx, {a.support.structure, a.values});
  stored.support.transposed = stored.rows() < stored.cols();
  plain.matrix = stored;
  const double peak = stored.values.size() > 0 ? largest_magnitude(ctx, stored.values) : 0;
  if (!std::isfinite(peak)) fail_solve(op, "the matrix holds NaN or infinity");
  has_zero_column = cols() > 0;
  if (peak == 0) return;

  Array& values = plain.matrix.values;
  if (std::abs(std::ilogb(peak)) > safe_exponent) exponent = -std::ilogb(peak);
  if (copies || exponent != 0 || values.type != ScalarType::float64)
    values = in_double(ctx, values);
  if (exponent != 0) restore_columns(ctx, {exponent}, 0, values.reshaped(values.cols, 1));

  const int boost = squared_exponent - (std::ilogb(peak) + exponent);
  even_.scales = column_squares(ctx, plain.matrix, std::ldexp(1.0, boost));
  even_.size = 1;
  plain.scales = new_panel(ctx, cols(), 1);
  const Array peaks = new_panel(ctx, 3, 1);
  sweep_panel(ctx, "spadix::lstsq::survey", plain.scales,
              SurveyColumns{{}, even_.scales.as<double>(), plain.scales.as<double>(), boost},
              peaks);
  const std::vector<double> found = elements_on_host(ctx, peaks);
  plain.size = std::ldexp(std::sqrt(found[0]), -boost);
  spread = std::sqrt(found[0]) * std::sqrt(found[1]);
  has_zero_column = found[2] > 0;
}

const ScaledMatrix& TallMatrix::even(const Context& ctx) {
  if (!even_.matrix.support)
    even_.matrix = with_scaled_lines(ctx, plain.matrix, even_.scales, false);
  return even_;
}

Operand TallMatrix::with_zeros_from(const Context& ctx, Offset first) const {
  const Array mask = zero_panel(ctx, 1, rows());
  fill(ctx, mask.columns(0, first), 1);
  return with_scaled_lines(ctx, plain.matrix, mask, true);
}

Operand above_diagonal(const Context& ctx, const Operand& a, double value) {
  const Offset n = a.cols();
  const Support diagonal{*a.support.structure->cached(
      ctx, [&] { return diagonal_positions(ctx, n, n); }, nullptr, {n})};
  const Support positions = joined(ctx, {a.support, 0, 0}, {diagonal, a.rows(), 0}).support;
  const Array values = new_panel(ctx, 1, positions.nnz());
  copy(ctx, a.values, values.columns(0, a.values.cols));
  fill(ctx, values.columns(a.values.cols, n), value);
  return in_row_order(ctx, {positions, values});
}

void multiply_both_ways(const Context& ctx, const Operand& a, const Array& v, const Array& u,
                        const Array& w, const Array& squares) {
  if (OneColumnScatter* scatter = u.cols == 1 ? scatter_of(ctx, a.support) : nullptr) {
    return fill(ctx, squares,
                scatter->multiply_both_ways(ctx, "spadix::lstsq::products", a.values.as<double>(),
                                            v.as<double>(), u.as<double>(), w.as<double>()));
  }
  // spmm scatters only a Csr. For a Coo it would sort the entries, and read the values at random.
  if (OneColumnScatter* scatter = u.cols == 1 ? scatter_of(ctx, a.support.flipped()) : nullptr) {
    scatter->multiply(ctx, "spadix::lstsq::products",
                      ColumnUpdate<double>{a.values.as<double>(), v.as<double>(), u.as<double>(),
                                           nullptr, u.as<double>(), 1, -1, 0});
  } else {
    spmm(ctx, 1, a, v, -1, u);
  }
  sweep_panel(ctx, "spadix::lstsq::lengths", u,
              ColumnProducts<double>{{}, u.as<double>(), u.as<double>()}, squares);
  spmm(ctx, 1, a.transposed(), u, 0, w);
}

void scale_rows(const Context& ctx, const Array& scales, const Array& x) {
  pointwise::multiply.run(ctx, x, scales.broadcast(x.rows, x.cols), x);
}

std::vector<double> panel_peaks(const Context& ctx, const Array& x) {
  const Array peaks = new_panel(ctx, 1, x.cols);
  sweep_panel(ctx, "spadix::lstsq::peaks", x, PanelPeaks{{}, x.as<double>()}, peaks);
  return elements_on_host(ctx, peaks);
}

std::vector<int> normalize_columns(const Context& ctx, const Array& x) {
  const std::vector<double> peaks = panel_peaks(ctx, x);
  std::vector<int> exponents(peaks.size());
  std::vector<int> opposites(peaks.size());
  for (std::size_t j = 0; j < peaks.size(); ++j) {
    if (peaks[j] > 0 && std::isfinite(peaks[j])) exponents[j] = std::ilogb(peaks[j]);
    if (std::abs(exponents[j]) <= safe_exponent) exponents[j] = 0;
    opposites[j] = -exponents[j];
  }
  restore_columns(ctx, opposites, 0, x);
  return exponents;
}

void restore_columns(const Context& ctx, const std::vector<int>& exponents, int shift,
                     const Array& x) {
  ShiftColumns kernel{{}, {}, {}, x.as<double>()};
  bool changes = false;
  for (int j = 0; j < x.cols; ++j) {
    const int exponent = exponents[j] + shift;
    kernel.first[j] = std::ldexp(1.0, exponent / 2);
    kernel.second[j] = std::ldexp(1.0, exponent - exponent / 2);
    changes = changes || exponent != 0;
  }
  if (changes) sweep_panel(ctx, "spadix::lstsq::shift", x, kernel);
}

Array new_panel(const Context& ctx, Offset rows, Offset cols) {
  return scratch_array(ctx, "spadix::lstsq::panel", ScalarType::float64, rows, cols);
}

Array zero_panel(const Context& ctx, Offset rows, Offset cols) {
  Array x = new_panel(ctx, rows, cols);
  fill(ctx, x, 0);
  return x;
}

Array panel_of(const Context& ctx, const std::vector<double>& elements, Offset cols) {
  Array x = new_panel(ctx, static_cast<Offset>(elements.size()) / cols, cols);
  ctx.upload(x.data, elements.data(), x.bytes());
  return x;
}

std::vector<double> elements_on_host(const Context& ctx, const Array& x) {
  return ctx.read(x.as<const double>(), x.size());
}

std::vector<double> probe_vector(const Context& ctx, const Array& scales, std::uint64_t seed) {
  std::vector<double> numbers = elements_on_host(ctx, scales);
  const std::uint64_t state = split_mix(seed, 0);
  for (std::size_t j = 0; j < numbers.size(); ++j)
    numbers[j] = numbers[j] == 0 ? 0 : static_cast<double>(split_mix(state, j) >> 11) * 0x1p-52 - 1;
  return numbers;
}

}  // namespace spadix::detail
