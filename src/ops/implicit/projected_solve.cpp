// Conjugate gradients outside the span of V, for a few columns at a time, each with its own w. For
// the smallest pairs, A - w M and the preconditioner T are both positive definite there. Within the
// spectrum neither is, but their product has the eigenvalues (x - w) / (x - shift) > 0, and is
// symmetric in the inner product of M.
#include <algorithm>
#include <cmath>
#include <iomanip>
#include <spadix/ops/implicit/projected_solve.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/products/gemm.hpp>

namespace spadix::detail {
namespace {

class DeflatedPanel {
 public:
  /// For the listed columns of b.
  DeflatedPanel(const Context& ctx, const char* op, const DeflatedPencil& problem, const Array& mv,
                const Array& b, std::vector<Offset> its_columns, double tolerance)
      : columns(std::move(its_columns)),
        ctx_(ctx),
        op_(op),
        problem_(problem),
        pencil_(problem.pencil),
        mv_(mv),
        width_(static_cast<Offset>(columns.size())),
        b_(panel()),
        z_(panel()),
        r_(panel()),
        room_(panel()),
        ones_(width_, 1) {
    for (Offset j = 0; j < width_; ++j) {
      const Array own = b.columns(columns[j], 1);
      units_.push_back(std::ldexp(1.0, std::max(std::ilogb(largest_magnitude(ctx, own)), -1022)));
      axpby(ctx, 1 / units_[j], own, 0, b_.columns(j, 1));
      w_.push_back(problem.pairs.values[columns[j]]);
    }
    const Reals given = lengths(b_);
    deflate_left(b_);
    deflate_left(b_);
    sizes_ = goals_ = lengths(b_);
    for (Offset j = 0; j < width_; ++j)
      goals_[j] = std::max(tolerance * sizes_[j], 4 * epsilon * given[j]);
    fill(ctx, z_, 0);
    copy(ctx, b_, r_);
    rest_ = sizes_;
  }

  /// In cycles, each from the true residual.
  void run(const ShiftedInverse* inverse, bool is_inside, Offset most_iterations) {
    for (int cycle = 0; cycle < 8 && iterations < most_iterations && is_open(); ++cycle) {
      inverse != nullptr ? iterate(*inverse, is_inside, most_iterations) : expand();
      deflate_right(z_);
      apply(z_, r_);
      axpby(ctx_, 1, b_, -1, r_);
      rest_ = lengths(r_);
      if (!is_open()) return;
      const Reals terms = pencil_.term_sizes(ctx_, z_, w_).lengths;
      const Reals masses = lengths(pencil_.times_mass(ctx_, z_, room_));
      for (Offset j = 0; j < width_; ++j) {
        const double rounding = 16 * epsilon * terms[j] * masses[j];
        if (rounding < 1e-2 * sizes_[j]) goals_[j] = std::max(goals_[j], rounding);
      }
    }
  }

  bool is_open(Offset j) const { return !(rest_[j] <= goals_[j]); }
  double residual(Offset j) const {
    return rest_[j] > 0 ? rest_[j] / std::max(sizes_[j], goals_[j]) : rest_[j];
  }
  void write(Offset j, const Array& z) const {
    axpby(ctx_, units_[j], z_.columns(j, 1), 0, z.columns(columns[j], 1));
  }

  std::vector<Offset> columns;
  Offset iterations = 0;

 private:
  static constexpr double epsilon = epsilon_of(ScalarType::float64);

  Array panel() const { return tall_block(ctx_, pencil_.rows(), width_); }

  bool is_open() const {
    for (Offset j = 0; j < width_; ++j) {
      if (is_open(j)) return true;
    }
    return false;
  }

  Reals lengths(const Array& x) const {
    Reals squares = column_products(ctx_, x, x, pencil_.weights);
    for (double& square : squares) square = std::sqrt(square);
    return squares;
  }

  /// x -= along (across^T x)
  void deflate(const Array& along, const Array& across, const Array& x) const {
    const Array shares = tall_block(ctx_, along.cols, width_);
    gemm(ctx_, 1, across.transposed(), x, 0, shares);
    gemm(ctx_, -1, along, shares, 1, x);
  }
  void deflate_left(const Array& r) const { deflate(mv_, problem_.pairs.vectors, r); }
  void deflate_right(const Array& z) const { deflate(problem_.pairs.vectors, mv_, z); }

  void apply(const Array& x, const Array& y) const {
    pencil_residuals(ctx_, pencil_.a, pencil_.mass(), x, w_, pencil_.weights, y, room_);
    deflate_left(y);
  }

  /// With all the pairs at hand.
  void expand() {
    const RitzPairs& all = *problem_.all;
    SmallMatrix shares = inner_products(ctx_, all.vectors, r_);
    for (Offset i = 0; i < shares.rows; ++i) {
      for (Offset j = 0; j < width_; ++j) {
        const double gap = all.values[i] - w_[j];
        const double least =
            std::max(problem_.pairs.errors[columns[j]], problem_.pairs.gaps[columns[j]] / 2);
        shares(i, j) = std::abs(gap) > least ? shares(i, j) / gap : 0;
      }
    }
    gemm(ctx_, 1, all.vectors, uploaded(ctx_, shares), 1, z_);
  }

  void iterate(const ShiftedInverse& inverse, bool is_inside, Offset most_iterations) {
    const Array s = panel();  // T r
    const Array p = panel();
    const Array q = panel();
    const Array t = is_inside ? panel() : q;  // T q
    const auto precondition = [&](const Array& from, const Array& to) {
      inverse.apply(ctx_, op_, from, to);
      deflate_right(to);
    };
    const auto weighted = [&](const Array& x) {
      return is_inside ? pencil_.times_mass(ctx_, x, room_) : x;
    };
    Reals rho(width_), alpha(width_), beta(width_);
    std::vector<bool> is_active(width_);
    for (Offset j = 0; j < width_; ++j) is_active[j] = is_open(j);
    const auto goes_on = [&] { return std::count(is_active.begin(), is_active.end(), true) > 0; };
    for (bool is_first = true; goes_on() && iterations < most_iterations; is_first = false) {
      ++iterations;
      if (is_first || !is_inside) precondition(r_, s);
      const Reals next = column_products(ctx_, s, is_inside ? weighted(s) : r_);
      for (Offset j = 0; j < width_; ++j)
        beta[j] = is_active[j] && !is_first ? next[j] / rho[j] : 0;
      rho = next;
      mix_columns(ctx_, ones_, s, beta, p);
      apply(p, q);
      if (is_inside) precondition(q, t);
      const Reals curvature = column_products(ctx_, weighted(p), t);
      for (Offset j = 0; j < width_; ++j) {
        is_active[j] = is_active[j] && rho[j] > 0 && curvature[j] > 0;
        alpha[j] = is_active[j] ? rho[j] / curvature[j] : 0;
      }
      mix_columns(ctx_, alpha, p, ones_, z_);
      for (double& step : alpha) step = -step;
      mix_columns(ctx_, alpha, q, ones_, r_);
      if (is_inside) mix_columns(ctx_, alpha, t, ones_, s);
      const Reals rest = lengths(r_);
      for (Offset j = 0; j < width_; ++j) is_active[j] = is_active[j] && rest[j] > goals_[j] / 2;
    }
  }

  const Context& ctx_;
  const char* op_;
  const DeflatedPencil& problem_;
  const Pencil& pencil_;
  Array mv_;
  Offset width_;
  Array b_, z_, r_, room_;
  Reals ones_, w_, units_;
  Reals sizes_, goals_, rest_;  // the lengths of b and r
};

}  // namespace

Convergence solve_deflated(const Context& ctx, const char* op, const DeflatedPencil& problem,
                           double tolerance, Offset most_iterations, const Array& b,
                           const Array& z) {
  const Pencil& pencil = problem.pencil;
  const Array& v = problem.pairs.vectors;
  const Array mv = pencil.m ? pencil.times_mass(ctx, v, tall_block(ctx, v.rows, v.cols)) : v;
  std::vector<Offset> columns;
  for (Offset j = 0; j < b.cols; ++j) {
    const double largest = largest_magnitude(ctx, b.columns(j, 1));
    if (!std::isfinite(largest))
      fail_eigen(op, "the derivative for eigenvector ", j, " meets NaN or infinity");
    largest > 0 ? columns.push_back(j) : fill(ctx, z.columns(j, 1), 0);
  }

  Convergence worst;
  const auto finish = [&](const DeflatedPanel& panel, Offset j) {
    if (panel.is_open(j)) {
      fail_eigen(op, "the solve for the derivative of eigenvector ", panel.columns[j],
                 " does not converge (", panel.iterations, " iterations, relative residual ",
                 std::setprecision(3), panel.residual(j),
                 "). An eigenvalue that was not asked for ",
                 "may be too near to its own: ask for more pairs, or raise max_iterations");
    }
    worst = {std::max(worst.iterations, panel.iterations),
             std::max(worst.residual, panel.residual(j))};
    panel.write(j, z);
  };
  const Offset patience =
      problem.maker != nullptr && problem.inverse->factor ? 60 : most_iterations;
  constexpr std::size_t widest = 8;
  for (std::size_t first = 0; first < columns.size(); first += widest) {
    const Offset* listed = columns.data();
    DeflatedPanel panel(ctx, op, problem, mv, b,
                        {listed + first, listed + std::min(first + widest, columns.size())},
                        tolerance);
    const auto width = static_cast<Offset>(panel.columns.size());
    for (Offset j = 0; j < width; ++j) {
      const Offset i = panel.columns[j];
      if (!panel.is_open(j) || problem.pairs.gaps[i] > problem.pairs.errors[i]) continue;
      fail_eigen(op, "eigenvector ", i,
                 " has no derivative: its eigenvalue equals one that was not ",
                 "asked for. Ask for all of them, or for none");
    }
    panel.run(problem.inverse, problem.is_inside, std::min(patience, most_iterations));
    for (Offset j = 0; j < width; ++j) {
      const Offset i = panel.columns[j];
      const auto own =
          panel.is_open(j) && problem.maker != nullptr
              ? problem.maker->factored(ctx, problem.pairs.values[i] - problem.pairs.gaps[i] / 97)
              : std::nullopt;
      if (!own) {
        finish(panel, j);
        continue;
      }
      DeflatedPanel alone(ctx, op, problem, mv, b, {i}, tolerance);
      alone.run(&*own, true, most_iterations);
      finish(alone, 0);
    }
  }
  return worst;
}

}  // namespace spadix::detail
