// The bidiagonalization has beta u = A v - alpha u' and alpha v = A^T u - beta v'. The panels hold
// U = mu u and V = (mu / alpha) v, so the first is U = A V - U for every column, and U is never
// normalized.
#include <algorithm>
#include <cmath>
#include <spadix/ops/implicit/lsqr.hpp>
#include <spadix/ops/solvers/panel_kernels.hpp>

namespace spadix::detail {
namespace {

/// V = W - |U|^2 weight V, with its squared length.
struct NextRightVector : PanelKernel<double, 1, 1> {
  PerColumn weight;
  const double* squares;
  const double* w;
  double* v;

  KOKKOS_FUNCTION void prepare(int j, double* f) const { f[0] = weight[j] * squares[j]; }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<double> f, Totals totals) const {
    const double next = w[k] - f[0] * v[k];
    v[k] = next;
    totals[0] += next * next;
  }
};

/// Moves x along the direction, makes the next one and scales V. The total is |x|^2.
struct LsqrStep : PanelKernel<double, 4, 1> {
  PerColumn step;
  PerColumn to_unit;
  PerColumn turn;
  PerColumn to_next;
  double* v;
  double* direction;
  double* x;

  KOKKOS_FUNCTION void prepare(int j, double* f) const {
    f[0] = step[j];
    f[1] = to_unit[j];
    f[2] = turn[j];
    f[3] = to_next[j];
  }
  KOKKOS_FUNCTION void operator()(Offset k, Factors<double> f, Totals totals) const {
    const double moved = x[k] - f[0] * direction[k];
    const double unit = f[1] * v[k];
    x[k] = moved;
    direction[k] = unit - f[2] * direction[k];
    v[k] = f[3] * unit;
    totals[0] += moved * moved;
  }
};

double ratio_or_zero(double a, double b) { return a == 0 ? 0 : a / b; }

}  // namespace

/// The scalars of one column in one run.
struct Lsqr::Recurrence {
  void start(double u_length, double v_length) {
    mu = phi_bar = u_length;
    alpha = rho_bar = ratio_or_zero(v_length, u_length);
  }

  /// One more column of the bidiagonal matrix, rotated into the triangular one.
  void advance(double u_length, double v_length, Knowledge& known) {
    const double beta = u_length * alpha / mu;
    known.largest = std::max(known.largest, std::hypot(alpha, beta));
    mu = u_length;
    alpha = ratio_or_zero(v_length, u_length);
    const double rho = std::hypot(rho_bar, beta);
    last_inverse = (1 + theta * theta * last_inverse) / (rho * rho);
    inverses += last_inverse;
    known.inverses = std::max(known.inverses, inverses);
    const double cosine = rho_bar / rho;
    const double sine = beta / rho;
    theta = sine * alpha;
    rho_bar = -cosine * alpha;
    step = cosine * phi_bar / rho;
    turn = theta / rho;
    phi_bar *= sine;
  }

  /// |r| is phi_bar, and |A^T r| is |rho_bar| times that.
  bool meets(const LsqrGoal& goal, Knowledge& known) const {
    const double length = std::max(known.length, known.first_residual / known.largest);
    const double residual = ratio_or_zero(phi_bar, length);
    const double backward = std::min(std::abs(rho_bar), residual) / known.largest;
    known.residual = phi_bar;
    known.error =
        residual * std::min(std::sqrt(known.inverses), std::abs(rho_bar) * known.inverses);
    if (alpha == 0) return true;
    if (known.inverses == 0) return !goal.steps && backward <= goal.noise;
    return backward <= goal.noise || (backward <= goal.backward && known.error <= goal.error);
  }

  bool is_done = false;
  double mu = 0;
  double alpha = 0;
  double rho_bar = 0;
  double phi_bar = 0;
  double theta = 0;
  double step = 0;
  double turn = 0;
  /// The squared length of the last column of the triangular matrix's inverse, and of them all.
  double last_inverse = 0;
  double inverses = 0;
};

Lsqr::Lsqr(const Context& ctx, Operand a, double size, Array b, Array x)
    : ctx_(ctx),
      a_(std::move(a)),
      b_(std::move(b)),
      x_(std::move(x)),
      known_(static_cast<std::size_t>(x_.cols), Knowledge{size}) {}

Lsqr::End Lsqr::run(const LsqrGoal& goal, const std::function<bool()>& stops) {
  constexpr double widest_drift = 1e40;
  const auto width = static_cast<int>(x_.cols);
  const Array u = in_double(ctx_, b_);
  const Array v = in_double(ctx_, x_);
  const Array w = new_panel(ctx_, x_.rows, width);
  const Array direction = zero_panel(ctx_, x_.rows, width);
  const Array squares = new_panel(ctx_, 3, width);  // of U, V and x
  sweep_panel(ctx_, "spadix::lstsq::lengths", x_,
              ColumnProducts<double>{{}, x_.as<double>(), x_.as<double>()}, squares, 2);
  NextRightVector next{{}, {}, squares.as<double>(), w.as<double>(), v.as<double>()};
  std::vector<Recurrence> columns(known_.size());

  for (bool is_first = true;; is_first = false) {
    multiply_both_ways(ctx_, a_, v, u, w, squares.reshaped(1, squares.size()).columns(0, width));
    sweep_panel(ctx_, "spadix::lstsq::right_vector", v, next, squares, 1);
    const std::vector<double> found = elements_on_host(ctx_, squares);

    LsqrStep step{{}, {}, {}, {}, {}, v.as<double>(), direction.as<double>(), x_.as<double>()};
    ScaleColumns<double> rescale{{}, {}, u.as<double>()};
    bool is_done = true;
    bool has_drifted = false;
    for (int j = 0; j < width; ++j) {
      Recurrence& own = columns[j];
      Knowledge& known = known_[j];
      next.weight[j] = 0;
      if (own.is_done) continue;
      const double u_length = std::sqrt(found[j]);
      const double v_length = std::sqrt(found[width + j]);
      known.length = std::max(known.length, std::sqrt(found[2 * width + j]));
      if (known.first_residual == 0) known.first_residual = u_length;
      is_first ? own.start(u_length, v_length) : own.advance(u_length, v_length, known);
      if (!(std::sqrt(own.inverses) * known.largest * goal.cutoff < 1)) return End::below_cutoff;
      step.step[j] = own.step;
      own.is_done = own.meets(goal, known);
      if (own.is_done) continue;
      is_done = false;
      rescale.a[j] = 1;
      if (own.mu > widest_drift || own.mu < 1 / widest_drift) {
        rescale.a[j] = 1 / own.mu;
        own.mu = 1;
        has_drifted = true;
      }
      step.to_unit[j] = 1 / v_length;
      step.turn[j] = own.turn;
      step.to_next[j] = own.mu / own.alpha;
      next.weight[j] = (own.alpha / own.mu) * (own.alpha / own.mu);
    }
    if (is_done && is_first) return End::converged;
    sweep_panel(ctx_, "spadix::lstsq::step", v, step, squares, 2);
    if (is_done) return End::converged;
    if (stops()) return End::stopped;
    if (has_drifted) sweep_panel(ctx_, "spadix::lstsq::rescale", u, rescale);
  }
}

double Lsqr::error() const {
  double most = 0;
  for (const Knowledge& known : known_) raise_peak(most, known.error);
  return most;
}

double Lsqr::residual() const {
  double most = 0;
  for (const Knowledge& known : known_)
    raise_peak(most, ratio_or_zero(known.residual, known.first_residual));
  return most;
}

}  // namespace spadix::detail
