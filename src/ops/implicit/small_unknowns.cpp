#include <algorithm>
#include <cmath>
#include <spadix/ops/implicit/small_unknowns.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/solvers/krylov.hpp>
#include <spadix/ops/solvers/supplied.hpp>

namespace spadix::detail {
namespace {

/// Divides each row by the size of its equation's terms at u, and of `beside`.
RowWeighting over_terms(const NonlinearSystem& system, const Array& u,
                        const std::optional<Array>& beside = std::nullopt) {
  const VectorSpace& space = system.space;
  const Array terms = system.magnitudes_times(u);
  axpby(space.ctx, least_share(space.type) * space.largest(u), system.jacobian.row_sizes(), 1,
        terms);
  if (beside) axpby(space.ctx, 1, magnitudes(space.ctx, *beside), 1, terms);
  return [&space, terms](const Array& v) {
    Array shares = space.quotient(v, terms);
    pointwise::keep_if.run(space.ctx, shares, terms, shares);
    return shares;
  };
}

}  // namespace

double least_share(ScalarType type) { return type == ScalarType::float32 ? 1e-21 : 1e-32; }

void even_out(const NonlinearSystem& system, bool transposed, const Array& b,
              const RowWeighting& weighted, double tolerance, const Array& x) {
  constexpr int most_rounds = 3;
  const VectorSpace& space = system.space;
  const double whole = system.length_of(weighted(b));
  const double bound = 4 * tolerance * whole;
  double last = INFINITY;
  for (int round = 0; round < most_rounds; ++round) {
    const Array r = system.moved(b, -1, system.times(x, transposed));
    const Array shares = weighted(r);
    if (!(space.largest(shares) > bound)) return;
    // The other rows would hide these from the solver again.
    pointwise::keep_if.run(space.ctx, r, system.exceeding(shares, bound), r);
    const Array roundings = space.quotient(r, system.magnitudes_times(x, transposed));
    pointwise::keep_if.run(space.ctx, r, system.exceeding(roundings, system.rounding()), r);
    // A tail that decays through many orders is not worth a solve for each few of them.
    const double left = system.length_of(weighted(r));
    if (left == 0 || !(left < 0.9 * last)) return;
    last = left;
    const Array d = space.vector();
    try {
      system.jacobian.solve(transposed, r, std::min(tolerance * std::max(whole / left, 1.0), 1e-2),
                            d);
    } catch (const SolveFailure&) {
      // As where rounding stops an iteration.
      if (left <= std::sqrt(tolerance) * whole) return;
      throw;
    }
    axpby(space.ctx, 1, d, 1, x);
  }
}

Array derivative_solution(const NonlinearSystem& system, const Array& u, bool transposed,
                          const Array& b) {
  Array x = system.space.vector();
  system.jacobian.solve(transposed, b, 0, x);
  // An adjoint's residual r changes the loss by <r, du>, and du goes with u.
  const RowWeighting by_root = [&](const Array& v) { return system.space.product(v, u); };
  even_out(system, transposed, b, transposed ? by_root : over_terms(system, u),
           system.jacobian.tolerance(), x);
  return x;
}

std::optional<PolishedPoint> polished(const NonlinearSystem& system, const Array& u, const Array& f,
                                      double tolerance, bool is_forced) {
  constexpr int most_trials = 10;
  const VectorSpace& space = system.space;
  const RowWeighting weighted = over_terms(system, u, f);
  const double enough = std::max(tolerance, system.rounding());
  const double first_worst = space.largest(weighted(f));
  if (!is_forced && first_worst <= enough) return std::nullopt;

  const Array d = zeros_like(space.ctx, u);
  try {
    even_out(system, false, f, weighted, tolerance_in({}, space.type), d);
  } catch (const SolveFailure&) {
    if (first_worst <= std::sqrt(enough)) return std::nullopt;
    throw;
  }
  const double merit = system.length_of(weighted(f));
  const double promised = merit - system.length_of(weighted(system.moved(f, -1, system.times(d))));
  if (!(promised > 0)) return std::nullopt;

  for (int trial = 0; trial < most_trials; ++trial) {
    const double share = std::ldexp(1.0, -trial);
    const Array point = system.moved(u, -share, d);
    const Array residual = system.tried(point);
    const Array shares = weighted(residual);
    const double worst = space.largest(shares);
    const double gain = merit - system.length_of(shares);
    if (!(gain >= share * promised / 4) && !(worst <= system.rounding())) continue;
    const bool has_arrived =
        worst <= enough && space.largest(weighted(system.magnitudes_times(d))) <= std::sqrt(enough);
    return PolishedPoint{point, residual, !has_arrived && gain > share * merit / 4};
  }
  return std::nullopt;
}

}  // namespace spadix::detail
