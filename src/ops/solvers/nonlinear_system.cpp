#include <cmath>
#include <spadix/ops/solvers/nonlinear_system.hpp>

namespace spadix::detail {

Array NonlinearSystem::moved(const Array& u, double factor, const Array& v) const {
  Array result = space.vector();
  copy(space.ctx, u, result);
  axpby(space.ctx, factor, v, 1, result);
  return result;
}

double NonlinearSystem::largest_in_rows(const Array& v) const {
  return space.largest(space.quotient(v, jacobian.row_sizes()));
}

Array NonlinearSystem::tried(const Array& u) const try {
  return residual(u);
} catch (const SolveFailure&) {
  Array nothing = space.vector();
  fill(space.ctx, nothing, NAN);
  return nothing;
}

}  // namespace spadix::detail
