#include <algorithm>
#include <cmath>
#include <numeric>
#include <spadix/ops/implicit/null_space.hpp>
#include <spadix/ops/products/gemm.hpp>

namespace spadix::detail {
namespace {

std::size_t place_of_largest(const std::vector<double>& x) {
  const auto is_less = [](double a, double b) { return std::abs(a) < std::abs(b); };
  return static_cast<std::size_t>(std::max_element(x.begin(), x.end(), is_less) - x.begin());
}

void subtract_multiple(double factor, const double* x, std::vector<double>& y) {
  for (std::size_t i = 0; factor != 0 && i < y.size(); ++i) y[i] -= factor * x[i];
}

/// Returns the length that it had.
double make_unit(std::vector<double>& x) {
  const double peak = std::abs(x[place_of_largest(x)]);
  if (peak == 0) return 0;
  for (double& element : x) element /= peak;
  const double length = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
  for (double& element : x) element /= length;
  return peak * length;
}

}  // namespace

void NullVectors::eliminate_from(std::vector<double>& e) const {
  for (std::size_t k = 0; k < vectors.size(); ++k)
    subtract_multiple(e[pivots[k]], vectors[k].data(), e);
}

void NullVectors::add(std::vector<double> e) {
  const std::size_t pivot = place_of_largest(e);
  const double largest = e[pivot];
  for (double& element : e) element /= largest;
  for (std::vector<double>& other : vectors) subtract_multiple(other[pivot], e.data(), other);
  vectors.push_back(std::move(e));
  pivots.push_back(pivot);
}

NullSpace::NullSpace(const Context& ctx, NullVectors found, const Array& scales, double noise) {
  if (found.vectors.empty()) return;
  constexpr int most_rounds = 24;  // each gains up to 16 digits
  const std::vector<double> factors = elements_on_host(ctx, scales);
  std::vector<double> basis;
  basis.reserve(found.vectors.size() * factors.size());
  for (std::vector<double>& x : found.vectors) {
    for (std::size_t i = 0; i < x.size(); ++i)
      x[i] = std::abs(x[i]) > noise ? x[i] * factors[i] : 0;
    make_unit(x);
    for (int round = 0; round < most_rounds; ++round) {
      for (std::size_t first = 0; first < basis.size(); first += x.size()) {
        const double* other = &basis[first];
        subtract_multiple(std::inner_product(x.begin(), x.end(), other, 0.0), other, x);
      }
      if (make_unit(x) > 0.5) break;
    }
    basis.insert(basis.end(), x.begin(), x.end());
  }
  basis_ = panel_of(ctx, basis, scales.rows);
}

void NullSpace::remove_from(const Context& ctx, const Array& x) const {
  if (basis_.rows == 0) return;
  // The part may be far larger than the rest, and then so is the rounding that it leaves.
  constexpr int rounds = 3;
  const Array parts = new_panel(ctx, basis_.rows, x.cols);
  for (int round = 0; round < rounds; ++round) {
    gemm(ctx, 1, basis_, x, 0, parts);
    gemm(ctx, -1, basis_.transposed(), parts, 1, x);
  }
}

}  // namespace spadix::detail
