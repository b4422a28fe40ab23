#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <spadix/ops/implicit/clusters.hpp>
#include <spadix/ops/solvers/supplied.hpp>

namespace spadix::detail {
namespace {

/// The roundings that a sum may gather, and the most that a test ever lets pass.
constexpr double roundings_of_a_sum = 32;
constexpr double loosest_test = 1e-2;

double peak_magnitude(const double* items, Offset begin, Offset end) {
  double peak = 0;
  for (Offset i = begin; items != nullptr && i < end; ++i)
    peak = std::max(peak, std::abs(items[i]));
  return peak;
}

/// The distance from values[begin, end) to the values beside them, or else their own size.
double distance_to_others(const double* values, Offset begin, Offset end) {
  const double gap = std::min(values[begin] - values[begin - 1], values[end] - values[end - 1]);
  return std::isfinite(gap) ? gap : peak_magnitude(values, begin, end);
}

}  // namespace

std::vector<double> outline_of(const Spectrum& spectrum, Offset order, double epsilon) {
  const auto k = static_cast<Offset>(spectrum.wanted.size());
  std::vector<double> outline(2 * static_cast<std::size_t>(k + 2));
  double* values = outline.data();
  double* doubts = values + k + 2;
  // The roundings of many entries mostly cancel.
  const double share = std::min(1.0, 4 / std::sqrt(static_cast<double>(order) + 1));
  const auto set = [&](Offset i, const Spectrum::Value& known) {
    values[i] = known.value;
    doubts[i] = known.error + share * known.rounding + 2 * epsilon * std::abs(known.value);
  };
  values[k + 1] = std::numeric_limits<double>::infinity();
  values[0] = -values[k + 1];
  if (spectrum.below) set(0, *spectrum.below);
  if (spectrum.above) set(k + 1, *spectrum.above);
  for (Offset i = 0; i < k; ++i) set(i + 1, spectrum.wanted[i]);

  for (Offset begin = 1, end = 2; begin <= k; begin = end++) {
    while (end <= k && values[end] - values[end - 1] <= doubts[end] + doubts[end - 1]) ++end;
    const double width = values[end - 1] - values[begin];
    // A stretch of the spectrum that is merely dense keeps its values.
    if (width > 1e-3 * distance_to_others(values, begin, end)) continue;
    double excess = 0;
    for (Offset i = begin; i < end; ++i) excess += values[i] - values[begin];
    const double mean = values[begin] + excess / static_cast<double>(end - begin);
    std::fill(values + begin, values + end, mean);
  }
  return outline;
}

Clusters::Clusters(const double* outline, Offset k, bool is_complex, const Precision& precision)
    : outline_(outline), k_(k), parts_(is_complex ? 2 : 1), precision_(precision) {
  Offset first = 0;  // the uncut ones are [first, last)
  Offset last = k;
  while (first < k && is_tied(first)) ++first;
  while (last > 0 && is_tied(last)) --last;

  // Taking a gap for none costs about its size, and dividing by it epsilon / gap^divisions.
  const double widest =
      precision.divisions == 0 ? 0 : std::pow(precision.epsilon, 1.0 / (precision.divisions + 1));
  for (Offset i = 0, reach = 0; i < k; ++i) {
    if (i == 0 || (i >= reach && !is_tied(i))) clusters_.push_back({i, i, i < first || i >= last});
    ++clusters_.back().end;
    numbers_.push_back(clusters_.size() - 1);
    for (Offset end = i + 2; i >= first && end <= last && widest > 0; ++end) {
      if (value(end - 1) - value(i) <= widest * isolation(i, end)) reach = std::max(reach, end);
    }
  }
  for (Cluster& cluster : clusters_) {
    cluster.isolation = isolation(cluster.begin, cluster.end);
    are_all_simple_ = are_all_simple_ && cluster.size() == 1 && !cluster.is_cut;
  }
}

bool Clusters::is_tied(Offset i) const {
  const double* doubts = outline_ + k_ + 3;
  return value(i) - value(i - 1) <= doubts[i] + doubts[i - 1];
}

double Clusters::isolation(Offset begin, Offset end) const {
  return distance_to_others(outline_ + 1, begin, end);
}

double Clusters::splitting(Offset i) const {
  const Cluster& own = cluster_of(i);
  return own.is_cut ? 0 : static_cast<double>(2 * i + 1 - own.begin - own.end);
}

double Clusters::entry(Table table, Offset i, Offset j) const {
  const Cluster& row = cluster_of(i);
  const Cluster& column = cluster_of(j);
  const bool is_within = &row == &column && !row.is_cut;
  const bool is_uncut = !row.is_cut && !column.is_cut;
  const auto size = static_cast<double>(column.size());
  switch (table) {
    case Table::identity:
      return i == j ? 1 : 0;
    case Table::within:
      return is_within ? 1 : 0;
    case Table::uncut:
      return is_uncut ? 1 : 0;
    case Table::reciprocal:
      return is_uncut && !is_within ? 1 / (value(j) - value(i)) : 0;
    case Table::beyond:
      return row.is_cut && !column.is_cut ? 1 / (value(i) - value(j)) : 0;
    case Table::gauge: {
      // How fast a cluster's basis turns is free, and no function that passes the test can tell.
      // Letting it turn exposes, in the next derivative, one that passed since its slope was 0.
      if (!column.is_cut && (!is_within || i == j)) return 0;
      const double length =
          column.is_cut ? std::max(std::abs(value(j)), value(k_ - 1) - value(0)) : column.isolation;
      return (is_within && i > j ? -1 : 1) / (length > 0 ? length : 1);
    }
    case Table::splitting:
      return splitting(j);
    case Table::projection:
      return is_within && size > 1 ? 3 / (size * (size * size - 1)) : 0;
    case Table::in_cluster:
      return !column.is_cut && size > 1 ? 1 : 0;
    case Table::is_uncut:
      return column.is_cut ? 0 : 1;
    case Table::nudge:
      if (column.is_cut || are_all_simple_) return 0;
      return 0.1 * column.isolation * static_cast<double>(j + 1 - column.begin) / size;
  }
  return 0;
}

Offset Clusters::rows_of(Table table, Offset k, bool is_complex) {
  if (table == Table::splitting || table == Table::in_cluster || table == Table::is_uncut ||
      table == Table::nudge)
    return 1;
  return is_complex && table != Table::projection ? 2 * k : k;
}

void Clusters::append(Table table, std::vector<double>& elements) const {
  const Offset rows = rows_of(table, k_, parts_ == 2);
  const Offset parts = rows > k_ ? 2 : 1;
  for (Offset r = 0; r < rows; ++r) {
    // The identity is a complex matrix. The others multiply both parts of one, element by element.
    const bool is_zero = table == Table::identity && r % parts == 1;
    for (Offset j = 0; j < k_; ++j) elements.push_back(is_zero ? 0 : entry(table, r / parts, j));
  }
}

double Clusters::largest_in(const double* matrix, const Cluster& cluster) const {
  double peak = 0;
  for (Offset r = parts_ * cluster.begin; r < parts_ * cluster.end; ++r)
    peak = std::max(peak, peak_magnitude(matrix, r * k_ + cluster.begin, r * k_ + cluster.end));
  return peak;
}

/// The slopes of a symmetric function differ by its curvature times the cluster's width.
double Clusters::tolerance_on(const Cluster& cluster) const {
  const double width = value(cluster.end - 1) - value(cluster.begin);
  const double spread = width > 0 ? 30 * width / cluster.isolation : 0;
  return std::min((precision_.epsilon < 1e-10 ? 1e-7 : 3e-4) + spread, loosest_test);
}

bool Clusters::is_used(const Cluster& cluster, const EigenCotangent& cotangent) const {
  const auto stands_out = [&](const double* row, double share) {
    return peak_magnitude(row, cluster.begin, cluster.end) > share * peak_magnitude(row, 0, k_);
  };
  const double epsilon = precision_.epsilon;
  return stands_out(cotangent.of_values, epsilon) || stands_out(cotangent.column_sizes, epsilon) ||
         stands_out(cotangent.nudged_column_sizes, std::sqrt(epsilon));
}

bool Clusters::has_equal_slopes(const Cluster& cluster, const EigenCotangent& cotangent) const {
  const double* slopes = cotangent.of_values;
  const double largest = std::max(peak_magnitude(slopes, cluster.begin, cluster.end),
                                  largest_in(cotangent.of_block, cluster));
  const double sizes =
      roundings_of_a_sum * peak_magnitude(cotangent.value_sizes, cluster.begin, cluster.end) +
      peak_magnitude(cotangent.value_sizes, 0, k_);
  const double allowed = tolerance_on(cluster) * largest + precision_.epsilon * sizes;
  for (Offset i = cluster.begin + 1; i < cluster.end; ++i) {
    // Eigenvalues that the solver tells apart have slopes of their own, if nothing else is asked.
    const bool must_agree = is_tied(i) || cotangent.turn.matrix != nullptr;
    if (must_agree && std::abs(slopes[i] - slopes[i - 1]) > allowed) return false;
  }
  return true;
}

bool Clusters::is_hermitian_on(const Cluster& cluster, const EigenCotangent::Turn& turn,
                               double tolerance, double noise) const {
  const double allowed = tolerance * largest_in(turn.matrix, cluster) + noise +
                         precision_.epsilon * peak_magnitude(turn.sizes, 0, parts_ * k_ * k_);
  for (Offset i = cluster.begin; i < cluster.end; ++i) {
    for (Offset j = cluster.begin; j < i; ++j) {
      for (Offset part = 0; part < parts_; ++part) {
        const double below = turn.matrix[(parts_ * i + part) * k_ + j];
        const double above = turn.matrix[(parts_ * j + part) * k_ + i];
        if (std::abs(part == 0 ? below - above : below + above) > allowed) return false;
      }
    }
  }
  return true;
}

bool Clusters::ignores_basis(const Cluster& cluster, const EigenCotangent& cotangent) const {
  const EigenCotangent::Turn& turn = cotangent.turn;
  if (turn.matrix == nullptr) return true;
  const double rounding = roundings_of_a_sum * precision_.epsilon;
  const double size = largest_in(turn.sizes, cluster);
  const double tolerance = tolerance_on(cluster) + (cotangent.has_solvers_error ? 1e-5 : 0);
  if (cotangent.is_of_derivative) {
    const double error = std::min(10 * precision_.solver_tolerance, loosest_test);
    return is_hermitian_on(cluster, turn, tolerance, (rounding + error) * size);
  }
  // At a minimum the cotangent is all rounding, and only its change tells the scale.
  const double probed_size = largest_in(cotangent.probed.sizes, cluster);
  const double reach = std::isfinite(probed_size) ? probed_size : 0;
  for (const EigenCotangent::Turn* own : {&turn, &cotangent.probed, &cotangent.nudged}) {
    if (own->matrix == nullptr) continue;
    const double noise = rounding * (std::max(size, largest_in(own->sizes, cluster)) + reach);
    if (!is_hermitian_on(cluster, *own, tolerance, noise)) return false;
  }
  if (reach > 0) return true;
  // A cotangent that is orthogonal to the cluster has passed without showing anything.
  const double used = peak_magnitude(cotangent.column_sizes, cluster.begin, cluster.end);
  return !(used > precision_.epsilon * peak_magnitude(cotangent.column_sizes, 0, k_) &&
           largest_in(turn.matrix, cluster) <= 100 * rounding * size);
}

std::string Clusters::text_of(const Cluster& cluster) const {
  const double low = value(cluster.begin);
  const double width = value(cluster.end - 1) - low;
  if (cluster.size() == 1) return join("eigenvalue ", cluster.begin, " (", low, ")");
  return join("eigenvalues ", cluster.begin, cluster.size() == 2 ? " and " : " to ",
              cluster.end - 1, " (", low,
              width > 0 ? join(", within ", std::setprecision(2), width) : "", ")");
}

void Clusters::refuse_cut(const char* op, const Cluster& cluster) const {
  const Offset fewer = k_ - cluster.size();
  fail_solve(op, "there is no derivative, since k = ", k_, " cuts a cluster: ", text_of(cluster),
             " cannot be told from the next one, which is left out. Take ",
             fewer > 0 ? join("k = ", fewer, ", or ") : "", "k = ", k_ + 1,
             " or as many more as the whole cluster needs, with a symmetric function of it");
}

void Clusters::judge(const char* op, const EigenCotangent& cotangent) const {
  for (const Cluster& cluster : clusters_) {
    if (cluster.is_cut && is_used(cluster, cotangent)) refuse_cut(op, cluster);
    if (cluster.is_cut || cluster.size() == 1) continue;
    const bool has_slopes = has_equal_slopes(cluster, cotangent);
    if (has_slopes && ignores_basis(cluster, cotangent)) continue;
    const bool is_higher = cotangent.is_of_derivative;
    fail_solve(op,
               is_higher ? "a derivative of this order is out of reach" : "there is no derivative",
               ", since ", text_of(cluster), " are a cluster, and the function ",
               is_higher    ? "or one of its derivatives tells them or their vectors apart"
               : has_slopes ? "depends on the basis that their vectors happen to be"
                            : "treats them differently",
               ". Use a symmetric function of them all, such as their sum or logsumexp, or a ",
               "function of their projector V V^T",
               is_higher ? ", and under a checkpoint, take it inside that" : "");
  }
}

}  // namespace spadix::detail
