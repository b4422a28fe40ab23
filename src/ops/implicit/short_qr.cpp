#include <algorithm>
#include <cmath>
#include <numeric>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/implicit/short_qr.hpp>

namespace spadix::detail {
namespace {

/// The Householder reflection that moves column k of `count` rows into `top`. All have `width`
/// elements, of which those before k are 0. `sums` is scratch.
void reflect_into(double* top, double* rows, std::size_t count, std::size_t width, std::size_t k,
                  double* sums) {
  constexpr double negligible = 1e-200;
  double squares = 0;
  for (std::size_t i = 0; i < count; ++i) squares += rows[i * width + k] * rows[i * width + k];
  if (squares < negligible) return;
  const double diagonal = -std::copysign(std::sqrt(squares + top[k] * top[k]), top[k]);
  const double head = top[k] - diagonal;  // of the reflection's vector, whose rest is the column
  for (std::size_t j = k + 1; j < width; ++j) sums[j] = head * top[j];
  for (std::size_t i = 0; i < count; ++i) {
    const double* own = rows + i * width;
    const double element = own[k];
    if (element == 0) continue;
    for (std::size_t j = k + 1; j < width; ++j) sums[j] += element * own[j];
  }
  const double factor = 1 / (head * diagonal);
  for (std::size_t j = k + 1; j < width; ++j) top[j] += head * factor * sums[j];
  for (std::size_t i = 0; i < count; ++i) {
    double* own = rows + i * width;
    const double element = own[k] * factor;
    if (element == 0) continue;
    for (std::size_t j = k + 1; j < width; ++j) own[j] += element * sums[j];
  }
  top[k] = diagonal;
}

}  // namespace

double ShortQr::flops(Offset rows, Offset cols) {
  constexpr double most_flops = 2e11;  // about a minute
  const auto n = static_cast<double>(cols);
  const double count = 2 * (static_cast<double>(rows) + n) * n * n;
  return count > most_flops ? INFINITY : count;
}

ShortQr::ShortQr(const Context& ctx, const Operand& tall, double cutoff)
    : r_(static_cast<std::size_t>(tall.cols() * tall.cols())),
      order_(static_cast<std::size_t>(tall.cols())) {
  constexpr Offset block_rows = 32;
  const Region region("spadix::lstsq::qr");
  const Operand a = in_row_order(ctx, tall);
  const auto groups = row_groups(ctx, a.support);
  const std::vector<Offset> offsets = ctx.read(groups->offsets.get(), groups->rows + 1);
  const std::vector<Index> columns = ctx.read(groups->columns.get(), groups->entries);
  const std::vector<double> values = elements_on_host(ctx, a.values);
  std::vector<double> block;
  for (Offset first = 0; first < a.rows(); first += block_rows) {
    const Offset count = std::min(block_rows, a.rows() - first);
    block.assign(static_cast<std::size_t>(count * a.cols()), 0);
    for (Offset i = 0; i < count; ++i) {
      for (Offset p = offsets[first + i]; p < offsets[first + i + 1]; ++p)
        block[i * a.cols() + columns[p]] = values[p];
    }
    absorb(block);
  }
  pivot(cutoff);
}

void ShortQr::absorb(std::vector<double>& block) {
  const std::size_t n = order_.size();
  std::vector<double> sums(n);
  for (std::size_t k = 0; k < n; ++k)
    reflect_into(row(k), block.data(), block.size() / n, n, k, sums.data());
}

void ShortQr::pivot(double cutoff) {
  const std::size_t n = order_.size();
  std::iota(order_.begin(), order_.end(), 0);
  std::vector<double> sums(n);
  for (; rank_ < n; ++rank_) {
    const std::size_t k = rank_;
    std::fill(sums.begin(), sums.end(), 0);
    for (std::size_t i = k; i < n; ++i) {
      const double* own = row(i);
      for (std::size_t j = k; j < n; ++j) sums[j] += own[j] * own[j];
    }
    const auto best =
        static_cast<std::size_t>(std::max_element(sums.begin(), sums.end()) - sums.begin());
    if (sums[best] <= cutoff * cutoff) return;
    std::swap(order_[k], order_[best]);
    for (std::size_t i = 0; i < n; ++i) std::swap(row(i)[k], row(i)[best]);
    // The rows too, so that a column which shares no row with the others gets none of their
    // rounding.
    if (best != k) std::swap_ranges(row(k), row(k) + n, row(best));
    reflect_into(row(k), row(k) + n, n - k - 1, n, k, sums.data());
  }
}

void ShortQr::substitute_back(std::vector<double>& y) const {
  for (std::size_t i = rank_; i-- > 0;) {
    const double* own = row(i);
    y[i] = (y[i] - std::inner_product(own + i + 1, own + rank_, y.data() + i + 1, 0.0)) / own[i];
  }
}

Array ShortQr::solve(const Context& ctx, const Array& s) const {
  const std::vector<double> given = elements_on_host(ctx, s);
  const auto width = static_cast<std::size_t>(s.cols);
  std::vector<double> result(given.size());
  std::vector<double> y(rank_);
  for (std::size_t c = 0; c < width; ++c) {
    for (std::size_t i = 0; i < rank_; ++i) y[i] = given[order_[i] * width + c];
    for (std::size_t i = 0; i < rank_; ++i) {
      const double* own = row(i);
      const double element = y[i] /= own[i];
      for (std::size_t j = i + 1; j < rank_; ++j) y[j] -= element * own[j];
    }
    substitute_back(y);
    for (std::size_t i = 0; i < rank_; ++i) result[order_[i] * width + c] = y[i];
  }
  return panel_of(ctx, result, s.cols);
}

NullVectors ShortQr::null_vectors(const std::vector<double>& scales) const {
  NullVectors found;
  std::vector<double> y(rank_);
  for (std::size_t k = rank_; k < order_.size(); ++k) {
    if (scales[order_[k]] == 0) continue;
    for (std::size_t i = 0; i < rank_; ++i) y[i] = -row(i)[k];
    substitute_back(y);
    std::vector<double>& x = found.vectors.emplace_back(order_.size());
    for (std::size_t i = 0; i < rank_; ++i) x[order_[i]] = y[i];
    x[order_[k]] = 1;
    found.pivots.push_back(order_[k]);
  }
  return found;
}

}  // namespace spadix::detail
