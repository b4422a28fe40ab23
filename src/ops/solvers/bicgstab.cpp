// BiCGStab (van der Vorst, 1992) with the preconditioner on the right, and two reductions an
// iteration. All inner products are weighted. Where the recurrence breaks down, the cycle ends, and
// the next one has a new shadow residual; only a breakdown in a cycle's first step is a failure.
#include <algorithm>
#include <array>
#include <spadix/ops/solvers/iteration.hpp>
#include <spadix/ops/solvers/panel_numbers.hpp>
#include <utility>

namespace spadix::detail {
namespace {

template <class Numbers, int factors, int totals>
using KernelOn =
    PanelKernel<typename Numbers::Scalar, factors * Numbers::parts, totals * Numbers::parts>;

/// <shadow, v>
template <class Numbers>
struct ShadowProduct : KernelOn<Numbers, 0, 1> {
  using Scalar = typename Numbers::Scalar;

  Numbers in;
  const Scalar* shadow;
  const Scalar* v;
  ResidualWeights<Scalar> weights;

  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> /*f*/, Totals totals) const {
    const Offset at = in.place(k);
    in.add(totals, 0, in.weighted(weights, shadow, at), in.weighted(weights, v, at));
  }
};

/// r -= (rho / sigma) v
template <class Numbers>
struct HalfStep : KernelOn<Numbers, 1, 0> {
  using Scalar = typename Numbers::Scalar;

  Numbers in;
  typename Numbers::OfColumns rho;
  const double* sigmas;
  const Scalar* v;
  Scalar* r;

  KOKKOS_FUNCTION void prepare(int j, Scalar* f) const {
    const typename Numbers::Wide zero{0};
    const auto sigma = in.total(sigmas, 0, j);
    in.set_factor(f, 0, sigma == zero ? zero : -rho[j] / sigma);
  }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> f, Totals /*totals*/) const {
    const Offset at = in.place(k);
    in.set(r, at, plus_multiple(in.get(r, at), in.factor(f, 0), in.get(v, at)));
  }
};

/// <r, r>, <t, r>, <t, t>, <shadow, r> and <shadow, t>.
template <class Numbers>
struct StabilizingProducts : KernelOn<Numbers, 0, 5> {
  using Scalar = typename Numbers::Scalar;

  Numbers in;
  const Scalar* shadow;
  const Scalar* r;
  const Scalar* t;
  ResidualWeights<Scalar> weights;

  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> /*f*/, Totals totals) const {
    const Offset at = in.place(k);
    const auto own = in.weighted(weights, r, at);
    const auto step = in.weighted(weights, t, at);
    const auto other = in.weighted(weights, shadow, at);
    in.add(totals, 0, own, own);
    in.add(totals, 1, step, own);
    in.add(totals, 2, step, step);
    in.add(totals, 3, other, own);
    in.add(totals, 4, other, step);
  }
};

/// x += alpha y + omega z, r -= omega t, and p = r + beta (p - omega v).
template <class Numbers>
struct StabilizingStep : KernelOn<Numbers, 3, 0> {
  using Scalar = typename Numbers::Scalar;

  Numbers in;
  typename Numbers::OfColumns alphas, omegas, betas;
  const Scalar* y;
  const Scalar* z;
  const Scalar* t;
  const Scalar* v;
  Scalar* x;
  Scalar* r;
  Scalar* p;

  KOKKOS_FUNCTION void prepare(int j, Scalar* f) const {
    in.set_factor(f, 0, alphas[j]);
    in.set_factor(f, 1, omegas[j]);
    in.set_factor(f, 2, betas[j]);
  }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> f, Totals /*totals*/) const {
    const Offset at = in.place(k);
    const auto omega = in.factor(f, 1);
    const auto moved = plus_multiple(in.get(x, at), in.factor(f, 0), in.get(y, at));
    in.set(x, at, plus_multiple(moved, omega, in.get(z, at)));
    const auto rest = in.get(r, at) - omega * in.get(t, at);
    in.set(r, at, rest);
    in.set(p, at, plus_multiple(rest, in.factor(f, 2), in.get(p, at) - omega * in.get(v, at)));
  }
};

/// The multiple of t that leaves the least of r, but kept away from 0, where the next coefficients
/// would lose their digits (Sleijpen and van der Vorst, 1995).
template <class Number>
Number stabilizing_factor(double rr, Number tr, double tt) {
  constexpr double least_cosine = 0.7;
  if (rr == 0 || tt == 0) return 0;
  const double size = std::max(std::abs(tr) / tt, least_cosine * std::sqrt(rr) / std::sqrt(tt));
  return tr == 0.0 ? size : size * (tr / std::abs(tr));
}

template <class Numbers>
Array run_bicgstab(Iteration& run) {
  using Scalar = typename Numbers::Scalar;
  using Number = typename Numbers::OnHost;
  constexpr Offset parts = Numbers::parts;
  const Context& ctx = run.ctx;
  const int width = run.width;
  const Numbers in{width};
  const Array shadow = run.panel();
  const Array p = run.panel();
  const Array y = run.panel();  // M^-1 p
  const Array v = run.panel();  // A y
  const Array z = run.panel();  // M^-1 r
  const Array t = run.panel();  // A z
  Array correction = run.panel();
  const Array like = p.reshaped(p.rows / parts, width);
  const Array numbers = run.numbers(6 * parts);
  auto* r = run.r.as<Scalar>();
  const ResidualWeights<Scalar> weights{run.weights.as<Scalar>()};
  fill(ctx, correction, 0);
  copy(ctx, run.r, shadow);
  copy(ctx, run.r, p);
  PerColumn shadow_length;
  std::array<Number, most_panel_columns> rho{};  // <shadow, r>
  for (int j = 0; j < width; ++j) {
    shadow_length[j] = run.columns[j].residual * run.length_of_side(j);
    rho[j] = shadow_length[j] * shadow_length[j];
  }

  std::vector<Iteration::Combination> residuals(width);
  for (bool is_first = true; run.goes_on(); is_first = false) {
    typename Numbers::OfColumns rhos, alphas, omegas, betas;
    for (int j = 0; j < width; ++j) rhos.set(j, rho[j]);
    run.precondition(p, y);
    run.system.a.apply(y, v);
    sweep_panel(ctx, "spadix::bicgstab::shadow", like,
                ShadowProduct<Numbers>{{}, in, shadow.as<Scalar>(), v.as<Scalar>(), weights},
                numbers);
    run.add_up(numbers, 0, parts);
    sweep_panel(ctx, "spadix::bicgstab::half_step", like,
                HalfStep<Numbers>{{}, in, rhos, numbers.as<double>(), v.as<Scalar>(), r});
    run.precondition(run.r, z);
    run.system.a.apply(z, t);
    sweep_panel(
        ctx, "spadix::bicgstab::products", like,
        StabilizingProducts<Numbers>{{}, in, shadow.as<Scalar>(), r, t.as<Scalar>(), weights},
        numbers, parts);
    run.add_up(numbers, parts, 5 * parts);

    const std::vector<double> found = run.read(numbers, 6 * parts);
    for (int j = 0; j < width; ++j) {
      Progress& column = run.columns[j];
      const auto number = [&](int row) { return in.read(found.data(), row, j); };
      const Number sigma = number(0);
      const double rr = std::real(number(1));
      const double tt = std::real(number(3));
      const Number before = std::exchange(rho[j], 0);
      if (!column.is_active || !column.require_finite(std::abs(sigma) + rr + tt)) continue;
      // Such a step would leave nothing of r but the rounding of v.
      const double length = column.residual * run.length_of_side(j);
      if (sigma == 0.0 || std::sqrt(rr) * epsilon_of(p.type) > length) {
        column.is_active = false;
        if (is_first)
          column.fail("breakdown: the residual is orthogonal to its product with the matrix",
                      "Use Krylov::gmres");
        continue;
      }
      const Number alpha = before / sigma;
      const Number omega = stabilizing_factor(rr, number(2), tt);
      alphas.set(j, alpha);
      omegas.set(j, omega);
      residuals[j] = {1, -std::abs(omega), rr, std::abs(number(2)), tt};  // it has <t, r>'s phase
      column.note_size(1 / std::abs(alpha));
      if (omega == 0.0) continue;
      column.note_size(std::sqrt(tt) / std::sqrt(rr));
      const Number next = number(4) - omega * number(5);
      if (std::abs(next) <= epsilon_of(p.type) / 1024 * shadow_length[j] * std::sqrt(rr)) continue;
      rho[j] = next;
      betas.set(j, next / before * (alpha / omega));
    }
    sweep_panel(ctx, "spadix::bicgstab::step", like,
                StabilizingStep<Numbers>{{},
                                         in,
                                         alphas,
                                         omegas,
                                         betas,
                                         y.as<Scalar>(),
                                         z.as<Scalar>(),
                                         t.as<Scalar>(),
                                         v.as<Scalar>(),
                                         correction.as<Scalar>(),
                                         r,
                                         p.as<Scalar>()});
    run.advance(residuals);
    for (int j = 0; j < width; ++j) run.columns[j].is_active &= rho[j] != 0.0;
  }
  return correction;
}

}  // namespace

Array bicgstab_cycle(Iteration& run) {
  const bool is_float = run.r.type == ScalarType::float32;
  if constexpr (has_complex) {
    if (run.parts > 1) {
      return is_float ? run_bicgstab<ComplexNumbers<float>>(run)
                      : run_bicgstab<ComplexNumbers<double>>(run);
    }
  }
  return is_float ? run_bicgstab<RealNumbers<float>>(run) : run_bicgstab<RealNumbers<double>>(run);
}

}  // namespace spadix::detail
