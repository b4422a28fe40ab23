// Preconditioned conjugate gradients, with two reductions an iteration.
#include <spadix/ops/solvers/iteration.hpp>
#include <spadix/ops/solvers/panel_kernels.hpp>

namespace spadix::detail {
namespace {

/// x += step p, which the last iteration left undone, and then p = z + (rz / rz_before) p.
template <class Scalar>
struct NextDirection : PanelKernel<Scalar, 2, 0> {
  PerColumn step;
  PerColumn rz_before;  // 0 to start afresh
  const double* rz;
  const Scalar* z;
  Scalar* p;
  Scalar* x;

  KOKKOS_FUNCTION void prepare(int j, Scalar* f) const {
    f[0] = static_cast<Scalar>(step[j]);
    f[1] = static_cast<Scalar>(rz_before[j] == 0 ? 0 : rz[j] / rz_before[j]);
  }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<Scalar> f, Totals /*totals*/) const {
    const Scalar old = p[k];
    x[k] = plus_multiple(x[k], f[0], old);
    p[k] = plus_multiple(z[k], f[1], old);
  }
};

template <class Scalar>
Array run_cg(Iteration& run) {
  const Context& ctx = run.ctx;
  const int width = run.width;
  const Array p = run.panel();
  const Array z = run.panel();  // M^-1 r, and then A p
  Array correction = run.panel();
  const Array numbers = run.numbers(5);
  auto* r = run.r.as<Scalar>();
  fill(ctx, correction, 0);
  PerColumn step;
  PerColumn rz_before;
  std::vector<Iteration::Combination> residuals(width);
  while (run.goes_on()) {
    run.precondition(run.r, z);
    sweep_panel(ctx, "spadix::cg::products", p, ColumnProducts<Scalar>{{}, r, z.as<Scalar>()},
                numbers);
    run.add_up(numbers, 0, 1);
    sweep_panel(ctx, "spadix::cg::direction", p,
                NextDirection<Scalar>{{},
                                      step,
                                      rz_before,
                                      numbers.as<double>(),
                                      z.as<Scalar>(),
                                      p.as<Scalar>(),
                                      correction.as<Scalar>()});
    run.system.a.apply_symmetric(p, z);
    sweep_panel(
        ctx, "spadix::cg::curvature", p,
        StepProducts<Scalar>{{}, p.as<Scalar>(), z.as<Scalar>(), r, {run.weights.as<Scalar>()}},
        numbers, 1);
    run.add_up(numbers, 1, 4);

    const std::vector<double> found = run.read(numbers, 5);
    PerColumn back;
    step = rz_before = {};
    for (int j = 0; j < width; ++j) {
      Progress& column = run.columns[j];
      const auto number = [&](int row) { return found[row * width + j]; };
      const double rz = number(0);
      const double curvature = number(1);
      if (!column.is_active || !column.require_finite(rz + curvature)) continue;
      if (curvature <= 0) {
        column.fail("breakdown: the matrix is not positive definite",
                    "Use Krylov::minres if it is symmetric, or else Krylov::gmres");
      } else if (rz <= 0) {
        column.fail("breakdown: the preconditioner is not positive definite",
                    "Use another, or Krylov::gmres");
      } else {
        column.note_size(curvature / rz);
        rz_before[j] = rz;
        step[j] = rz / curvature;
        back[j] = -step[j];
        residuals[j] = {1, back[j], number(2), number(3), number(4)};
      }
    }
    sweep_panel(ctx, "spadix::cg::residual", p, AddMultiple<Scalar>{{}, back, z.as<Scalar>(), r});
    run.advance(residuals);
  }
  sweep_panel(ctx, "spadix::cg::solution", p,
              AddMultiple<Scalar>{{}, step, p.as<Scalar>(), correction.as<Scalar>()});
  return correction;
}

}  // namespace

Array cg_cycle(Iteration& run) {
  return run.r.type == ScalarType::float32 ? run_cg<float>(run) : run_cg<double>(run);
}

}  // namespace spadix::detail
