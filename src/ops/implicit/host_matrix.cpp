#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <spadix/ops/implicit/host_matrix.hpp>
#include <spadix/ops/pointwise/split_mix.hpp>
#include <utility>

namespace spadix::detail {
namespace {

/// As std::ldexp, which would take a tenth of a factorization's time.
double times_two_to(double x, int exponent) {
  if (std::abs(exponent) > 1000) return std::ldexp(x, exponent);
  const std::uint64_t bits = static_cast<std::uint64_t>(exponent + 1023) << 52U;
  double power = 0;
  std::memcpy(&power, &bits, sizeof power);
  return x * power;
}

/// Divides by the largest magnitude, and returns that. Not finite unless all are.
double normalize_peak(std::vector<double>& x) {
  double peak = 0;
  for (const double item : x) {
    if (!std::isfinite(item)) return item;
    peak = std::max(peak, std::abs(item));
  }
  for (double& item : x) item /= peak;
  return peak;
}

constexpr int exponent_of_zero = -(1 << 20);

/// Each round halves the distance of each line's largest entry from 1, in binary digits.
void level_peaks(const HostPattern& pattern, const std::vector<int>& exponents,
                 Equilibration& found) {
  constexpr int most_rounds = 16;
  const Index n = pattern.order();
  bool has_moved = true;
  const auto lower = [&](int& shift, int peak) {
    if (peak == exponent_of_zero || peak / 2 == 0) return;
    shift -= peak / 2;
    has_moved = true;
  };
  for (int round = 0; round < most_rounds && std::exchange(has_moved, false); ++round) {
    std::vector<int> row_peaks(n, exponent_of_zero);
    std::vector<int> column_peaks(n, exponent_of_zero);
    pattern.for_entries([&](Offset p, Index i, Index j) {
      if (exponents[p] == exponent_of_zero) return;
      const int scaled = exponents[p] + found.rows[i] + found.columns[j];
      row_peaks[i] = std::max(row_peaks[i], scaled);
      column_peaks[j] = std::max(column_peaks[j], scaled);
    });
    for (Index i = 0; i < n; ++i) {
      lower(found.rows[i], row_peaks[i]);
      lower(found.columns[i], column_peaks[i]);
    }
  }
}

/// Brings the geometric means of the rows and of the columns to 1, in turns.
Equilibration level_means(const HostPattern& pattern, const std::vector<int>& exponents,
                          bool is_symmetric) {
  constexpr int most_passes = 200;
  const Index n = pattern.order();
  std::vector<double> rows(n);
  std::vector<double> columns(n);
  double moved = 1;
  for (int pass = 0; pass < most_passes && (pass < 2 || moved > 0.25); ++pass) {
    const bool by_rows = pass % 2 == 0;
    std::vector<double> sums(n);
    std::vector<Index> counts(n);
    pattern.for_entries([&](Offset p, Index i, Index j) {
      if (exponents[p] == exponent_of_zero) return;
      sums[by_rows ? i : j] += exponents[p] + rows[i] + columns[j];
      ++counts[by_rows ? i : j];
    });
    moved = 0;
    for (Index i = 0; i < n; ++i) {
      const double mean = sums[i] / std::max(counts[i], 1);
      (by_rows ? rows : columns)[i] -= mean;
      moved = std::max(moved, std::abs(mean));
    }
  }
  Equilibration found{std::vector<int>(n), std::vector<int>(n)};
  for (Index i = 0; i < n; ++i) {
    if (is_symmetric) rows[i] = columns[i] = (rows[i] + columns[i]) / 2;
    found.rows[i] = static_cast<int>(std::lround(rows[i]));
    found.columns[i] = static_cast<int>(std::lround(columns[i]));
  }
  return found;
}

}  // namespace

std::shared_ptr<const HostPattern> HostPattern::of(const Context& ctx, const Support& support) {
  return support.structure->cached(ctx, [&] {
    const auto groups = row_groups(ctx, support);
    HostPattern made{ctx.read(groups->offsets.get(), groups->rows + 1),
                     ctx.read(groups->columns.get(), groups->entries),
                     std::vector<Offset>(groups->entries, -1),
                     std::vector<Offset>(groups->rows, -1)};
    std::vector<Offset> next = made.offsets;
    made.for_entries([&](Offset p, Index i, Index j) {
      const Offset end = made.offsets[j + 1];
      while (next[j] < end && made.columns[next[j]] < i) ++next[j];
      if (next[j] < end && made.columns[next[j]] == i) made.mirrors[p] = next[j];
      if (i == j) made.diagonal[i] = p;
    });
    return made;
  });
}

bool HostPattern::is_symmetric(const std::vector<double>& values, double share,
                               double slack) const {
  for (std::size_t p = 0; p < values.size(); ++p) {
    const double gap = values[p] - (mirrors[p] < 0 ? 0 : values[mirrors[p]]);
    if (!std::isfinite(gap) || std::abs(gap) > slack + share * std::abs(values[p])) return false;
  }
  return true;
}

Equilibration Equilibration::by_diagonal(const HostPattern& pattern,
                                         const std::vector<double>& values) {
  Equilibration found;
  found.rows.reserve(pattern.diagonal.size());
  for (const Offset p : pattern.diagonal) {
    if (p < 0) return {};
    if (found.rows.empty()) found.sign = values[p] < 0 ? -1 : 1;
    if (found.sign * values[p] <= 0) return {};
    found.rows.push_back(-std::ilogb(values[p]) / 2);
  }
  found.columns = found.rows;
  return found;
}

// The peaks alone can settle where most entries of a scaled mesh are lost beside them. Means undo
// such a scaling, but are misled by entries that are truly tiny. Of two scalings with equal peaks,
// that with the larger determinant is the farther from singular.
Equilibration Equilibration::by_peaks(const HostPattern& pattern, const std::vector<double>& values,
                                      bool is_symmetric) {
  constexpr int harmless_spread = 20;
  std::vector<int> exponents(values.size(), exponent_of_zero);
  int least = std::numeric_limits<int>::max();
  int most = exponent_of_zero;
  for (std::size_t p = 0; p < values.size(); ++p) {
    if (values[p] == 0) continue;
    exponents[p] = std::ilogb(values[p]);
    least = std::min(least, exponents[p]);
    most = std::max(most, exponents[p]);
  }
  const auto from = [&](Equilibration start) {
    level_peaks(pattern, exponents, start);
    if (is_symmetric) start.columns = start.rows;
    return start;
  };
  Equilibration plain =
      from({std::vector<int>(pattern.order()), std::vector<int>(pattern.order())});
  if (most - harmless_spread <= least) return plain;
  Equilibration other = from(level_means(pattern, exponents, is_symmetric));
  return other.log_gain() > plain.log_gain() ? other : plain;
}

std::vector<double> Equilibration::applied(const HostPattern& pattern,
                                           std::vector<double> values) const {
  pattern.for_entries([&](Offset p, Index i, Index j) {
    values[p] = times_two_to(sign * values[p], rows[i] + columns[j]);
  });
  return values;
}

double Equilibration::log_gain() const {
  return std::log(2.0) * (std::accumulate(rows.begin(), rows.end(), 0.0) +
                          std::accumulate(columns.begin(), columns.end(), 0.0));
}

// Inverse iteration turns x and y towards the singular vectors. By the factors, y^T A x is y^T b,
// and that is compared with what rounding can do to it. No step makes a matrix look worse than its
// condition number is.
bool is_singular_up_to_rounding(const HostPattern& pattern, const std::vector<double>& values,
                                ScalarType precision, bool is_definite, const HostSolve& solve) {
  constexpr double unit = epsilon_of(ScalarType::float64);
  constexpr int most_rounds = 3;
  std::vector<double> b(pattern.order());
  // The mean is not 0, since the null vector is so often a constant.
  for (std::size_t i = 0; i < b.size(); ++i)
    b[i] = static_cast<double>(split_mix(0, i) >> 11) * 0x1p-52 - 0.7;
  for (int round = 0; round < most_rounds; ++round) {
    std::vector<double> x = b;
    solve(false, x.data());
    const double growth = normalize_peak(x);
    std::vector<double> y = x;
    if (!is_definite && std::isfinite(growth)) {
      solve(true, y.data());
      if (!std::isfinite(normalize_peak(y))) return true;
    }
    double claimed = 0;
    double missed = 0;
    double rounding = 0;
    for (Index i = 0; i < pattern.order(); ++i) {
      double product = 0;
      double terms = 0;
      double largest = 0;
      for (Offset p = pattern.offsets[i]; p < pattern.offsets[i + 1]; ++p) {
        const double term = values[p] * x[pattern.columns[p]];
        product += term;
        terms += std::abs(term);
        largest = std::max(largest, std::abs(term));
      }
      const auto length = static_cast<double>(pattern.offsets[i + 1] - pattern.offsets[i]);
      claimed += y[i] * b[i] / growth;
      missed += y[i] * (b[i] / growth - product);
      rounding += std::abs(y[i]) * (epsilon_of(precision) * terms + unit * length * largest);
    }
    const double doubt = rounding + 2 * std::abs(missed);
    if (!std::isfinite(growth) || !(doubt < std::abs(claimed))) return true;
    if (doubt < 1e-4 * std::abs(claimed)) break;
    b = std::move(y);
  }
  return false;
}

}  // namespace spadix::detail
