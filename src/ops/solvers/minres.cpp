// MINRES (Paige and Saunders, 1975), with two reductions an iteration. The Lanczos vectors come in
// pairs: u, of length beta in the norm of M^-1, and v = M^-1 u / beta. The method minimizes the
// residual in that norm, so the residual itself is carried along to tell when to stop.
#include <spadix/ops/solvers/iteration.hpp>
#include <spadix/ops/solvers/panel_kernels.hpp>

namespace spadix::detail {
namespace {

/// next = A v - ratio * next, over the u before the last, and alpha = <v, next>.
template <class Scalar>
struct LanczosProduct : PanelKernel<Scalar, 1, 1> {
  PerColumn ratio;
  const Scalar* v;
  const Scalar* product;
  Scalar* next;

  KOKKOS_FUNCTION void prepare(int j, Scalar* f) const { f[0] = static_cast<Scalar>(-ratio[j]); }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> f, Totals totals) const {
    const Scalar own = plus_multiple(product[k], f[0], next[k]);
    next[k] = own;
    totals[0] += double{v[k]} * own;
  }
};

/// next -= (alpha / beta) u
template <class Scalar>
struct LanczosProjection : PanelKernel<Scalar, 1, 0> {
  const double* alpha;
  PerColumn inverse_beta;
  const Scalar* u;
  Scalar* next;

  KOKKOS_FUNCTION void prepare(int j, Scalar* f) const {
    f[0] = static_cast<Scalar>(alpha[j] * inverse_beta[j]);
  }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> f, Totals /*totals*/) const {
    next[k] -= f[0] * u[k];
  }
};

/// All 0 for a column that has stopped.
struct MinresFactors {
  PerColumn of_last, of_older;  // directions, in the new one
  PerColumn step;
  PerColumn of_r, of_u;  // in the new residual
  PerColumn inverse_beta;
};

/// The new direction replaces the older one, x and r take their steps, and v moves on to z / beta.
/// A direction is kept times its pivot, so that its size is that of v.
template <class Scalar>
struct MinresStep : PanelKernel<Scalar, 6, 0> {
  MinresFactors factors;
  const Scalar* u;
  const Scalar* z;
  const Scalar* last;
  Scalar* older;
  Scalar* v;
  Scalar* x;
  Scalar* r;

  KOKKOS_FUNCTION void prepare(int j, Scalar* f) const {
    f[0] = static_cast<Scalar>(factors.of_last[j]);
    f[1] = static_cast<Scalar>(factors.of_older[j]);
    f[2] = static_cast<Scalar>(factors.step[j]);
    f[3] = static_cast<Scalar>(factors.of_r[j]);
    f[4] = static_cast<Scalar>(factors.of_u[j]);
    f[5] = static_cast<Scalar>(factors.inverse_beta[j]);
  }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> f, Totals /*totals*/) const {
    const Scalar direction = plus_multiple(plus_multiple(v[k], f[0], last[k]), f[1], older[k]);
    older[k] = direction;
    x[k] = plus_multiple(x[k], f[2], direction);
    r[k] = f[3] * r[k] + f[4] * u[k];
    v[k] = f[5] * z[k];
  }
};

/// One column's QR factorization of the tridiagonal matrix, by reflections.
struct TridiagonalQr {
  double beta = 0;
  double rest = 0;  // the residual's length in the norm of M^-1
  double cosine = -1;
  double sine = 0;
  double above = 0;      // the next column's entry above the diagonal, reflected once
  double two_above = 0;  // and the one above that
  double last_pivot = 1;
  double older_pivot = 1;

  /// Takes in the next column, and returns its pivot.
  double extend(double alpha, double next_beta, int j, MinresFactors& f) {
    const double diagonal = sine * above - cosine * alpha;
    const double pivot = std::hypot(diagonal, next_beta);
    if (pivot == 0) return 0;
    f.of_last[j] = -(cosine * above + sine * alpha) / last_pivot;
    f.of_older[j] = -two_above / older_pivot;
    two_above = sine * next_beta;
    above = -cosine * next_beta;
    cosine = diagonal / pivot;
    sine = next_beta / pivot;
    f.step[j] = cosine * rest / pivot;
    f.of_r[j] = sine * sine;
    f.of_u[j] = -f.step[j];
    f.inverse_beta[j] = next_beta > 0 ? 1 / next_beta : 0;
    rest *= sine;
    beta = next_beta;
    older_pivot = last_pivot;
    last_pivot = pivot;
    return pivot;
  }
};

void fail_as_indefinite(Progress& column) {
  column.fail("breakdown: the preconditioner is not positive definite",
              "Use another, or Krylov::gmres");
}

template <class Scalar>
Array run_minres(Iteration& run) {
  const Context& ctx = run.ctx;
  const int width = run.width;
  Array u = run.panel();
  Array next = run.panel();
  const Array v = run.panel();
  const Array z = run.panel();  // A v, and then M^-1 next
  Array last = run.panel();
  Array older = run.panel();
  Array correction = run.panel();
  const Array numbers = run.numbers(5);
  auto* r = run.r.as<Scalar>();
  fill(ctx, correction, 0);

  copy(ctx, run.r, u);
  run.precondition(u, v);
  sweep_panel(ctx, "spadix::minres::products", v, ColumnProducts<Scalar>{{}, r, v.as<Scalar>()},
              numbers);
  run.add_up(numbers, 0, 1);
  std::vector<double> found = run.read(numbers, 1);
  std::vector<TridiagonalQr> qr(width);
  MinresFactors factors;
  for (int j = 0; j < width; ++j) {
    Progress& column = run.columns[j];
    if (column.is_active && column.require_finite(found[j]) && found[j] <= 0)
      fail_as_indefinite(column);
    if (!column.is_active) continue;
    qr[j].beta = qr[j].rest = std::sqrt(found[j]);
    factors.inverse_beta[j] = 1 / qr[j].beta;
  }
  sweep_panel(ctx, "spadix::minres::start", v,
              ScaleColumns<Scalar>{{}, factors.inverse_beta, v.as<Scalar>()});

  PerColumn ratio;  // of the last two betas
  std::vector<Iteration::Combination> residuals(width);
  while (run.goes_on()) {
    run.system.a.apply_symmetric(v, z);
    sweep_panel(
        ctx, "spadix::minres::lanczos", v,
        LanczosProduct<Scalar>{{}, ratio, v.as<Scalar>(), z.as<Scalar>(), next.as<Scalar>()},
        numbers);
    run.add_up(numbers, 0, 1);
    sweep_panel(
        ctx, "spadix::minres::projection", v,
        LanczosProjection<Scalar>{
            {}, numbers.as<double>(), factors.inverse_beta, u.as<Scalar>(), next.as<Scalar>()});
    std::swap(u, next);
    run.precondition(u, z);
    sweep_panel(
        ctx, "spadix::minres::products", v,
        StepProducts<Scalar>{{}, z.as<Scalar>(), u.as<Scalar>(), r, {run.weights.as<Scalar>()}},
        numbers, 1);
    run.add_up(numbers, 1, 4);

    found = run.read(numbers, 5);
    factors = {};
    ratio = {};
    for (int j = 0; j < width; ++j) {
      Progress& column = run.columns[j];
      const auto number = [&](int row) { return found[row * width + j]; };
      if (!column.is_active || !column.require_finite(number(0) + number(1))) continue;
      if (number(1) < 0) {
        fail_as_indefinite(column);
        continue;
      }
      const double beta = std::sqrt(number(1));
      ratio[j] = beta / qr[j].beta;
      const double pivot = qr[j].extend(number(0), beta, j, factors);
      pivot == 0 ? column.fail_as_singular() : column.note_size(pivot);
      residuals[j] = {factors.of_r[j], factors.of_u[j], number(2), number(3), number(4)};
    }
    sweep_panel(ctx, "spadix::minres::step", v,
                MinresStep<Scalar>{{},
                                   factors,
                                   u.as<Scalar>(),
                                   z.as<Scalar>(),
                                   last.as<Scalar>(),
                                   older.as<Scalar>(),
                                   v.as<Scalar>(),
                                   correction.as<Scalar>(),
                                   r});
    std::swap(last, older);
    run.advance(residuals);
    for (int j = 0; j < width; ++j) run.columns[j].is_active &= qr[j].beta > 0;
  }
  return correction;
}

}  // namespace

Array minres_cycle(Iteration& run) {
  return run.r.type == ScalarType::float32 ? run_minres<float>(run) : run_minres<double>(run);
}

}  // namespace spadix::detail
