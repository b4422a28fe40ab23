#include <algorithm>
#include <cmath>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/products/extended.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/solvers/linear_system.hpp>

namespace spadix::detail {
namespace {

Array combined(const VectorSpace& space, const pointwise::Kernel& kernel, const Array& a,
               const Array& b) {
  Array result = space.vector();
  kernel.run(space.ctx, a, b, result);
  return result;
}

Array filled(const VectorSpace& space, double value) {
  return constant_array(space.ctx, space.type, space.length, 1, value);
}

/// A power of two near the largest magnitude. Dividing by it is exact, and keeps norms in range.
double scale_of(double largest, ScalarType type) {
  const int limit = type == ScalarType::float32 ? 126 : 1022;
  return std::ldexp(1.0, std::clamp(std::ilogb(largest), -limit, limit));
}

}  // namespace

double VectorSpace::dot(const Array& u, const Array& v) const {
  const Array total = constant_array(ctx, ScalarType::float64, 1, 1, inner_product(ctx, u, v));
  add_shares(total);
  return read_scalar(ctx, total);
}

double VectorSpace::largest(const Array& v) const {
  std::vector<double> peaks{largest_magnitude(ctx, v)};
  if (std::isnan(peaks[0])) peaks[0] = INFINITY;
  maximize_shares(peaks);
  return peaks[0];
}

std::optional<Offset> VectorSpace::first_coordinate(Offset element) const {
  return element < length ? std::optional(element) : std::nullopt;
}

Array VectorSpace::vector() const {
  return scratch_array(ctx, "spadix::solve::vector", type, length, 1);
}

double VectorSpace::norm(const Array& v) const { return std::sqrt(dot(v, v)); }

Array VectorSpace::product(const Array& u, const Array& v) const {
  return combined(*this, pointwise::multiply, u, v);
}

Array VectorSpace::quotient(const Array& u, const Array& v) const {
  return combined(*this, pointwise::over, u, v);
}

void SparseOperator::apply(const Array& x, const Array& y) const { spmm(ctx_, 1, a_, x, 0, y); }

void SparseOperator::apply_magnitudes(const Array& x, const Array& y) const {
  spmm(ctx_, 1, {a_.support, magnitudes(ctx_, a_.values)}, x, 0, y);
}

void SparseOperator::exact_residual(const Array& b, const Array& x, const Array& r) const {
  extended_residual(ctx_, a_, b, x, r);
}

LinearSystem::LinearSystem(const VectorSpace& its_space, const LinearOperator& its_operator)
    : space(its_space), a(its_operator), row_sizes(space.vector()) {
  const Array ones = filled(space, 1);
  a.apply_magnitudes(ones, row_sizes);
  row_spread = space.largest(row_sizes);
  is_finite = std::isfinite(row_spread) || std::isfinite(space.largest(a.values()));
  row_spread *= space.largest(space.quotient(ones, row_sizes));
}

Array LinearSystem::residual(const Array& b, const Array& x) const {
  Array r = space.vector();
  a.apply(x, r);
  axpby(space.ctx, 1, b, -1, r);
  return r;
}

Array LinearSystem::magnitudes_times(const Array& x) const {
  Array y = space.vector();
  a.apply_magnitudes(magnitudes(space.ctx, x), y);
  return y;
}

RightHandSide::RightHandSide(const LinearSystem& system, const Array& given, double most_spread)
    : space(system.space), b(space.vector()) {
  const bool evens = std::isfinite(system.row_spread) && system.row_spread > most_spread;
  const auto evened = [&](const Array& v) { return space.quotient(v, system.row_sizes); };
  const double largest = space.largest(given);
  scale = scale_of(evens ? std::sqrt(largest) * std::sqrt(space.largest(evened(given))) : largest,
                   given.type);
  axpby(space.ctx, 1 / scale, given, 0, b);
  length = space.norm(b);
  if (!evens) return;
  // A residual that is small in this norm is so beside b, both as it is and with the rows evened
  // out.
  const Array even = evened(filled(space, 1 / space.norm(evened(b))));
  weights = combined(space, pointwise::maximum, even, filled(space, 1 / length));
  length = 1;
}

}  // namespace spadix::detail
