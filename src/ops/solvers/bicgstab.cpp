// BiCGStab (van der Vorst, 1992) with the preconditioner on the right, and two reductions an
// iteration. All inner products are weighted. Where the recurrence breaks down, the cycle ends, and
// the next one has a new shadow residual; only a breakdown in a cycle's first step is a failure.
#include <algorithm>
#include <spadix/ops/solvers/iteration.hpp>
#include <spadix/ops/solvers/panel_kernels.hpp>
#include <utility>

namespace spadix::detail {
namespace {

/// <shadow, v>
template <class Scalar>
struct ShadowProduct : PanelKernel<Scalar, 0, 1> {
  const Scalar* shadow;
  const Scalar* v;
  ResidualWeights<Scalar> weighted;

  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> /*f*/, Totals totals) const {
    totals[0] += weighted(k, shadow[k]) * weighted(k, v[k]);
  }
};

/// r -= (rho / sigma) v
template <class Scalar>
struct HalfStep : PanelKernel<Scalar, 1, 0> {
  PerColumn rho;
  const double* sigma;
  const Scalar* v;
  Scalar* r;

  KOKKOS_FUNCTION void prepare(int j, Scalar* f) const {
    f[0] = static_cast<Scalar>(sigma[j] == 0 ? 0 : -rho[j] / sigma[j]);
  }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> f, Totals /*totals*/) const {
    r[k] = plus_multiple(r[k], f[0], v[k]);
  }
};

/// <r, r>, <r, t>, <t, t>, <shadow, r> and <shadow, t>.
template <class Scalar>
struct StabilizingProducts : PanelKernel<Scalar, 0, 5> {
  const Scalar* shadow;
  const Scalar* r;
  const Scalar* t;
  ResidualWeights<Scalar> weighted;

  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> /*f*/, Totals totals) const {
    const double own = weighted(k, r[k]);
    const double step = weighted(k, t[k]);
    const double other = weighted(k, shadow[k]);
    totals[0] += own * own;
    totals[1] += own * step;
    totals[2] += step * step;
    totals[3] += other * own;
    totals[4] += other * step;
  }
};

/// x += alpha y + omega z, r -= omega t, and p = r + beta (p - omega v).
template <class Scalar>
struct StabilizingStep : PanelKernel<Scalar, 3, 0> {
  PerColumn alpha, omega, beta;
  const Scalar* y;
  const Scalar* z;
  const Scalar* t;
  const Scalar* v;
  Scalar* x;
  Scalar* r;
  Scalar* p;

  KOKKOS_FUNCTION void prepare(int j, Scalar* f) const {
    f[0] = static_cast<Scalar>(alpha[j]);
    f[1] = static_cast<Scalar>(omega[j]);
    f[2] = static_cast<Scalar>(beta[j]);
  }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> f, Totals /*totals*/) const {
    x[k] = plus_multiple(plus_multiple(x[k], f[0], y[k]), f[1], z[k]);
    const Scalar rest = r[k] - f[1] * t[k];
    r[k] = rest;
    p[k] = plus_multiple(rest, f[2], p[k] - f[1] * v[k]);
  }
};

/// The multiple of t that leaves the least of r, but kept away from 0, where the next coefficients
/// would lose their digits (Sleijpen and van der Vorst, 1995).
double stabilizing_factor(double rr, double rt, double tt) {
  constexpr double least_cosine = 0.7;
  if (rr == 0 || tt == 0) return 0;
  return std::copysign(std::max(std::abs(rt) / tt, least_cosine * std::sqrt(rr) / std::sqrt(tt)),
                       rt);
}

template <class Scalar>
Array run_bicgstab(Iteration& run) {
  const Context& ctx = run.ctx;
  const int width = run.width;
  const Array shadow = run.panel();
  const Array p = run.panel();
  const Array y = run.panel();  // M^-1 p
  const Array v = run.panel();  // A y
  const Array z = run.panel();  // M^-1 r
  const Array t = run.panel();  // A z
  Array correction = run.panel();
  const Array numbers = run.numbers(6);
  auto* r = run.r.as<Scalar>();
  const ResidualWeights<Scalar> weighted{run.weights.as<Scalar>()};
  fill(ctx, correction, 0);
  copy(ctx, run.r, shadow);
  copy(ctx, run.r, p);
  PerColumn shadow_length;
  PerColumn rho;  // <shadow, r>
  for (int j = 0; j < width; ++j) {
    shadow_length[j] = run.columns[j].residual * run.length_of_side(j);
    rho[j] = shadow_length[j] * shadow_length[j];
  }

  std::vector<Iteration::Combination> residuals(width);
  for (bool is_first = true; run.goes_on(); is_first = false) {
    run.precondition(p, y);
    run.system.a.apply(y, v);
    sweep_panel(ctx, "spadix::bicgstab::shadow", p,
                ShadowProduct<Scalar>{{}, shadow.as<Scalar>(), v.as<Scalar>(), weighted}, numbers);
    run.add_up(numbers, 0, 1);
    sweep_panel(ctx, "spadix::bicgstab::half_step", p,
                HalfStep<Scalar>{{}, rho, numbers.as<double>(), v.as<Scalar>(), r});
    run.precondition(run.r, z);
    run.system.a.apply(z, t);
    sweep_panel(ctx, "spadix::bicgstab::products", p,
                StabilizingProducts<Scalar>{{}, shadow.as<Scalar>(), r, t.as<Scalar>(), weighted},
                numbers, 1);
    run.add_up(numbers, 1, 5);

    const std::vector<double> found = run.read(numbers, 6);
    PerColumn alpha, omega, beta;
    for (int j = 0; j < width; ++j) {
      Progress& column = run.columns[j];
      const auto number = [&](int row) { return found[row * width + j]; };
      const double sigma = number(0);
      const double rr = number(1);
      const double tt = number(3);
      const double before = std::exchange(rho[j], 0);
      if (!column.is_active || !column.require_finite(sigma + rr + tt)) continue;
      // Such a step would leave nothing of r but the rounding of v.
      const double length = column.residual * run.length_of_side(j);
      if (sigma == 0 || std::sqrt(rr) * epsilon_of(p.type) > length) {
        column.is_active = false;
        if (is_first)
          column.fail("breakdown: the residual is orthogonal to its product with the matrix",
                      "Use Krylov::gmres");
        continue;
      }
      alpha[j] = before / sigma;
      omega[j] = stabilizing_factor(rr, number(2), tt);
      residuals[j] = {1, -omega[j], rr, number(2), tt};
      column.note_size(1 / std::abs(alpha[j]));
      if (omega[j] == 0) continue;
      column.note_size(std::sqrt(tt) / std::sqrt(rr));
      const double next = number(4) - omega[j] * number(5);
      if (std::abs(next) <= epsilon_of(p.type) / 1024 * shadow_length[j] * std::sqrt(rr)) continue;
      rho[j] = next;
      beta[j] = next / before * (alpha[j] / omega[j]);
    }
    sweep_panel(ctx, "spadix::bicgstab::step", p,
                StabilizingStep<Scalar>{{},
                                        alpha,
                                        omega,
                                        beta,
                                        y.as<Scalar>(),
                                        z.as<Scalar>(),
                                        t.as<Scalar>(),
                                        v.as<Scalar>(),
                                        correction.as<Scalar>(),
                                        r,
                                        p.as<Scalar>()});
    run.advance(residuals);
    for (int j = 0; j < width; ++j) run.columns[j].is_active &= rho[j] != 0;
  }
  return correction;
}

}  // namespace

Array bicgstab_cycle(Iteration& run) {
  return run.r.type == ScalarType::float32 ? run_bicgstab<float>(run) : run_bicgstab<double>(run);
}

}  // namespace spadix::detail
