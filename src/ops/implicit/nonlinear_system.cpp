#include <cmath>
#include <spadix/ops/implicit/nonlinear_system.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/pointwise/vectors.hpp>

namespace spadix::detail {

Array NonlinearSystem::moved(const Array& u, double factor, const Array& v) const {
  Array result = space.vector();
  copy(space.ctx, u, result);
  axpby(space.ctx, factor, v, 1, result);
  return result;
}

Array NonlinearSystem::times(const Array& v, bool transposed) const {
  Array y = space.vector();
  jacobian.matrix(transposed).apply(v, y);
  return y;
}

Array NonlinearSystem::magnitudes_times(const Array& v, bool transposed) const {
  Array y = space.vector();
  jacobian.matrix(transposed).apply_magnitudes(magnitudes(space.ctx, v), y);
  return y;
}

double NonlinearSystem::length_of(const Array& v) const {
  const double peak = space.largest(v);
  if (!std::isnormal(peak)) return peak;
  if (peak > 1e-100 && peak < 1e100) return space.norm(v);
  const Array scaled = space.vector();
  axpby(space.ctx, 1 / peak, v, 0, scaled);
  return peak * space.norm(scaled);
}

Array NonlinearSystem::exceeding(const Array& v, double bound) const {
  Array result = magnitudes(space.ctx, v);
  pointwise::greater.run(space.ctx, result,
                         constant_array(space.ctx, space.type, space.length, 1, bound), result);
  return result;
}

double NonlinearSystem::largest_in_rows(const Array& v) const {
  return space.largest(space.quotient(v, jacobian.row_sizes()));
}

double NonlinearSystem::merit_of(const Array& v) const {
  return length_of(space.quotient(v, jacobian.row_sizes()));
}

Array NonlinearSystem::tried(const Array& u) const try {
  return residual(u);
} catch (const SolveFailure&) {
  Array nothing = space.vector();
  fill(space.ctx, nothing, NAN);
  return nothing;
}

}  // namespace spadix::detail
