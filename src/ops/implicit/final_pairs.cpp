#include <algorithm>
#include <cmath>
#include <complex>
#include <spadix/ops/implicit/final_pairs.hpp>
#include <spadix/ops/products/gemm.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/solvers/grid.hpp>
#include <spadix/ops/solvers/real_form.hpp>

namespace spadix::detail {
namespace {

Array combinations(const Context& ctx, const Array& x, const SmallMatrix& c) {
  Array result = tall_block(ctx, x.rows, c.cols);
  gemm(ctx, 1, x, uploaded(ctx, c), 0, result);
  return result;
}

/// The vectors of a real form, and i times them.
Array with_turned(const Context& ctx, const Array& x) {
  Array both = tall_block(ctx, x.rows, 2 * x.cols);
  copy(ctx, x, both.columns(0, x.cols));
  times_i(ctx, x, both.columns(x.cols, x.cols));
  return both;
}

/// Of 2 k eigenvectors of a real form, k that are orthonormal as complex ones. Gram-Schmidt takes
/// the longest that remains among the first two, then among the first four, and so on.
Array complex_vectors(const Context& ctx, const Pencil& pencil, const Array& real, Offset k) {
  using Number = std::complex<double>;
  const Offset n = 2 * k;
  const Array x = real.columns(0, n);
  const Array both = with_turned(ctx, x);
  const SmallMatrix gram =
      inner_products(ctx, both, pencil.times_mass(ctx, x, tall_block(ctx, x.rows, n)));
  std::vector<Number> rests(n * n);  // row j: the coefficients of what remains of vector j
  std::vector<Number> shares(n);     // the products of the new vector with the given ones
  Reals squares(n);
  for (Offset j = 0; j < n; ++j) {
    rests[j * n + j] = 1;
    squares[j] = gram(j, j);
  }
  SmallMatrix c(2 * n, k);
  for (Offset s = 0; s < k; ++s) {
    const Offset best =
        std::max_element(squares.begin(), squares.begin() + 2 * s + 2) - squares.begin();
    std::fill(shares.begin(), shares.end(), 0);
    for (Offset i = 0; i < n; ++i) {
      const Number own = rests[best * n + i] / std::sqrt(squares[best]);
      c(i, s) = own.real();
      c(n + i, s) = own.imag();
      for (Offset j = 0; j < n; ++j)
        shares[j] += std::conj(own) * Number(gram(i, j), gram(n + i, j));
    }
    for (Offset j = 0; j < n; ++j) {
      squares[j] -= std::norm(shares[j]);
      for (Offset i = 0; i < n; ++i) rests[j * n + i] -= shares[j] * Number(c(i, s), c(n + i, s));
    }
  }
  return combinations(ctx, both, c);
}

/// In the caller's units. The error is the residual, and `noise` what rounding adds to it.
struct MeasuredValue {
  Spectrum::Value described() const { return {value, error + noise, rounding}; }
  double low() const { return value - error - noise; }
  double high() const { return value + error + noise; }

  double value;
  double error;
  double noise;
  double rounding;
};

/// The Rayleigh quotients, whose errors are of second order.
std::vector<MeasuredValue> measured(const Context& ctx, const Pencil& pencil, const Array& x) {
  constexpr double epsilon = epsilon_of(ScalarType::float64);
  const Array room = tall_block(ctx, x.rows, x.cols);
  const Reals masses = column_products(ctx, x, pencil.times_mass(ctx, x, room));
  spmm(ctx, 1, pencil.a, x, 0, room);
  Reals values = column_products(ctx, x, room);
  for (Offset j = 0; j < x.cols; ++j) values[j] /= masses[j];
  const Reals residuals = pencil.residuals(ctx, x, values);
  const Reals energies = pencil.term_sizes(ctx, x, values).energies;
  const double size = std::abs(pencil.unit());
  const double of_sums = 8 + std::sqrt(static_cast<double>(x.rows)) / 4;
  std::vector<MeasuredValue> result(x.cols);
  for (Offset j = 0; j < x.cols; ++j) {
    result[j] = {pencil.unit() * values[j] + 0.0, size * residuals[j],
                 size * epsilon * (4 * energies[j] + of_sums * std::abs(values[j])),
                 size * epsilon_of(pencil.precision) * energies[j]};
  }
  return result;
}

void note_neighbours(const Context& ctx, const EigenTask& task, const RitzPairs& found,
                     const std::vector<MeasuredValue>& wanted, Spectrum& spectrum) {
  const Pencil& pencil = task.pencil;
  if (task.wanted == pencil.rows()) return;
  const Array x = contiguous(ctx, found.vectors.columns(task.wanted, 1));
  const Spectrum::Value next = measured(ctx, pencil, x)[0].described();
  if (task.centre || pencil.unit() < 0) spectrum.below = next;
  if (task.centre || pencil.unit() > 0) spectrum.above = next;
  if (task.centre) {
    const double centre = pencil.unit() * *task.centre;
    (next.value < centre ? spectrum.above : spectrum.below)->value = 2 * centre - next.value;
  }
  if (auto& below = spectrum.below) below->value = std::min(below->value, wanted.front().value);
  if (auto& above = spectrum.above) above->value = std::max(above->value, wanted.back().value);
}

/// Where the run of ascending values that may be equal ends.
Offset end_of_run(const std::vector<MeasuredValue>& values, Offset first) {
  Offset end = first + 1;
  while (end < static_cast<Offset>(values.size()) && values[end].low() <= values[end - 1].high())
    ++end;
  return end;
}

/// A run that lies apart from the other eigenvalues errs by its squared residuals over that gap.
void tighten(std::vector<MeasuredValue>& values, const Spectrum& spectrum) {
  const auto count = static_cast<Offset>(values.size());
  double before = spectrum.below ? spectrum.below->value + spectrum.below->error : -HUGE_VAL;
  const double beyond = spectrum.above ? spectrum.above->value - spectrum.above->error : INFINITY;
  for (Offset first = 0, end = 0; first < count; first = end) {
    end = end_of_run(values, first);
    const double gap =
        std::min(values[first].low() - before,
                 (end < count ? values[end].low() : beyond) - values[end - 1].high());
    before = values[end - 1].high();
    if (!(gap > 0)) continue;
    double bound = 0;
    for (Offset j = first; j < end; ++j) bound += values[j].error * (values[j].error / gap);
    // The margin is for an M that its diagonal stands for poorly.
    for (Offset j = first; j < end; ++j) values[j].error = std::min(values[j].error, 100 * bound);
  }
}

/// The coefficients that put vectors in an order, and turn each run of equal values to a basis that
/// looks random. In a special one, a derivative that depends on the basis could pass for one that
/// does not. With 2 `parts`, those of i times the vectors follow.
SmallMatrix turned_order(const std::vector<Offset>& order, const std::vector<MeasuredValue>& values,
                         int parts) {
  const auto k = static_cast<Offset>(order.size());
  SmallMatrix c(parts * k, k);
  Offset drawn = 0;
  const auto draw = [&] { return scrambled(drawn++) * 0x1p-31 - 1; };
  for (Offset first = 0, end = 0; first < k; first = end) {
    end = end_of_run(values, first);
    SmallMatrix turn(end - first, end - first + 1);  // with a spare column
    std::generate(turn.elements.begin(), turn.elements.end(), draw);
    turn = orthonormal_columns(turn);
    for (Offset i = first; i < end; ++i) {
      const double angle = parts > 1 ? 3 * draw() : 0;
      for (Offset j = first; j < end; ++j) {
        c(order[i], j) = std::cos(angle) * turn(i - first, j - first);
        if (parts > 1) c(k + order[i], j) = std::sin(angle) * turn(i - first, j - first);
      }
    }
  }
  return c;
}

}  // namespace

FinalPairs final_pairs(const Context& ctx, const EigenTask& task, const RitzPairs& found) {
  const Pencil& pencil = task.pencil;
  const int parts = pencil.parts;
  const Offset k = task.wanted / parts;
  const Array x = parts > 1 ? complex_vectors(ctx, pencil, found.vectors, k)
                            : contiguous(ctx, found.vectors.columns(0, k));
  const std::vector<MeasuredValue> unsorted = measured(ctx, pencil, x);
  Reals keys(k);
  for (Offset j = 0; j < k; ++j) {
    keys[j] = unsorted[j].value;
    if (!(std::abs(keys[j]) <= largest_in(pencil.precision)))
      fail_eigen(task.op, "an eigenvalue overflows ", name_of(pencil.precision));
  }
  const std::vector<Offset> order = order_by(keys);
  std::vector<MeasuredValue> values(k);
  for (Offset j = 0; j < k; ++j) values[j] = unsorted[order[j]];

  FinalPairs pairs;
  Spectrum& spectrum = pairs.spectrum;
  const double size = std::abs(pencil.unit());
  note_neighbours(ctx, task, found, values, spectrum);
  tighten(values, spectrum);
  for (const MeasuredValue& own : values) {
    double gap = INFINITY;
    for (const auto* next : {&spectrum.below, &spectrum.above}) {
      if (*next) gap = std::min(gap, std::abs((*next)->value - own.value) - (*next)->error);
    }
    spectrum.wanted.push_back(own.described());
    pairs.values.push_back(own.value / pencil.unit());
    pairs.errors.push_back(own.described().error / size);
    pairs.gaps.push_back(gap / size);
  }

  pairs.vectors =
      combinations(ctx, parts > 1 ? with_turned(ctx, x) : x, turned_order(order, values, parts));
  pairs.pivots = leading_rows(ctx, pairs.vectors, parts, 0.9);
  make_positive_at(ctx, pairs.vectors, parts, pairs.pivots);
  if (parts > 1) pairs.vectors = with_turned(ctx, pairs.vectors);
  return pairs;
}

}  // namespace spadix::detail
