// Conjugate gradients, and restarted GMRES with the preconditioner on the right (Saad, Iterative
// Methods for Sparse Linear Systems). Both run in cycles that start from the true residual, so that
// convergence is never taken from a recurrence that has drifted.
#include <algorithm>
#include <cmath>
#include <iomanip>
#include <optional>
#include <spadix/error.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/solvers/krylov.hpp>
#include <spadix/ops/solvers/triangular.hpp>

namespace spadix::detail {
namespace {

double epsilon_of(ScalarType type) { return type == ScalarType::float32 ? 0x1p-23 : 0x1p-52; }

/// A power of two near the largest magnitude. Dividing by it is exact, and keeps norms in range.
double scale_of(double largest, ScalarType type) {
  const int limit = type == ScalarType::float32 ? 126 : 1022;
  return std::ldexp(1.0, std::clamp(std::ilogb(largest), -limit, limit));
}

/// The matrix and the reductions over its vectors, on one process or on several.
struct System {
  Offset all_rows() const { return spread != nullptr ? spread->all_rows() : a.rows(); }
  Array vector() const {
    return scratch_array(ctx, "spadix::solve::vector", a.values.type, a.rows(), 1);
  }

  void multiply(const Array& x, const Array& y, bool is_symmetric = false) const {
    if (spread != nullptr) return spread->multiply(x, y, is_symmetric);
    spmm(ctx, 1, a, x, 0, y);
  }
  /// r = b - A x
  void residual(const Array& b, const Array& x, const Array& r) const {
    multiply(x, r);
    axpby(ctx, 1, b, -1, r);
  }
  Array magnitudes_times(const Array& x) const {
    Array y = vector();
    if (spread != nullptr) {
      spread->multiply_magnitudes(x, y);
    } else {
      spmm(ctx, 1, {a.support, magnitudes(ctx, a.values)}, x, 0, y);
    }
    return y;
  }

  double dot(const Array& u, const Array& v) const {
    const double own = inner_product(ctx, u, v);
    return spread != nullptr ? spread->total(own) : own;
  }
  double length(const Array& v) const { return std::sqrt(dot(v, v)); }
  double largest(const Array& v) const {
    const double own = largest_magnitude(ctx, v);
    return spread != nullptr ? spread->largest(own) : own;
  }
  double largest_value() const {
    return spread != nullptr ? spread->largest(spread->largest_value()) : largest(a.values);
  }
  /// all_rows() if there is none.
  Offset first_bad_row(const Operand& factors) const {
    const Offset own = first_bad_pivot(ctx, factors);
    if (spread == nullptr) return own;
    const Offset row = own < a.rows() ? spread->first_row() + own : all_rows();
    return static_cast<Offset>(-spread->largest(-static_cast<double>(row)));
  }

  Context ctx;
  Operand a;
  const SpreadMatrix* spread;
};

/// The reciprocals of the rows' sizes, if those differ so much that the large rows would hide the
/// others' residuals, as penalties on a boundary do.
std::optional<Array> row_weights(const System& system) {
  constexpr double most_spread = 1e6;
  const Array ones = constant_array(system.ctx, system.a.values.type, system.a.rows(), 1, 1);
  Array sizes = system.magnitudes_times(ones);
  const double largest = system.largest(sizes);
  pointwise::divide.run(system.ctx, ones, sizes, sizes);
  const double inverse = system.largest(sizes);
  if (!std::isfinite(inverse) || !std::isfinite(largest) || largest * inverse <= most_spread)
    return std::nullopt;
  return sizes;
}

Array combined(const Context& ctx, const pointwise::Kernel& kernel, const Array& a,
               const Array& b) {
  Array result = scratch_array(ctx, "spadix::solve::vector", a.type, a.rows, 1);
  kernel.run(ctx, a, b, result);
  return result;
}

/// A right-hand side that is not zero, scaled into range, and the norm for its residuals.
struct RightHandSide {
  RightHandSide(const System& system, const Array& given, const std::optional<Array>& by_row)
      : b(system.vector()) {
    const Context& ctx = system.ctx;
    const auto evened = [&](const Array& v) {
      return combined(ctx, pointwise::multiply, v, *by_row);
    };
    const double largest = system.largest(given);
    scale =
        scale_of(by_row ? std::sqrt(largest) * std::sqrt(system.largest(evened(given))) : largest,
                 given.type);
    axpby(ctx, 1 / scale, given, 0, b);
    length = system.length(b);
    if (!by_row) return;
    // A residual that is small in this norm is so beside b, both as it is and with the rows evened
    // out.
    const Array plain = constant_array(ctx, b.type, b.rows, 1, 1 / length);
    const Array even = constant_array(ctx, b.type, b.rows, 1, 1 / system.length(evened(b)));
    weights = combined(ctx, pointwise::maximum, evened(even), plain);
    length = 1;
  }

  Array weighted(const Context& ctx, const Array& v) const {
    return weights ? combined(ctx, pointwise::multiply, v, *weights) : v;
  }
  Array unweighted(const Context& ctx, const Array& v) const {
    return weights ? combined(ctx, pointwise::divide, v, *weights) : v;
  }
  double relative(const System& system, const Array& residual) const {
    return system.length(weighted(system.ctx, residual)) / length;
  }

  Array b;
  double scale;
  double length;
  std::optional<Array> weights;
};

class Solver {
 public:
  Solver(const Context& ctx, const char* op, const Operand& a, const SolveOptions& options,
         const SpreadMatrix* spread)
      : ctx_(ctx), op_(op), system_{ctx_, in_row_order(ctx_, a), spread}, options_(options) {
    if (options_.tolerance == 0)
      options_.tolerance = a.values.type == ScalarType::float32 ? 1e-5 : 1e-10;
    if (!std::isfinite(system_.largest_value())) stop("the matrix holds NaN or infinity");
    by_row_ = row_weights(system_);
    if (options.preconditioner == Preconditioner::none) return;
    const bool by_ilu = options.preconditioner == Preconditioner::ilu;
    factors_ = by_ilu ? incomplete_lu(ctx_, system_.a) : system_.a;
    if (const Offset row = system_.first_bad_row(factors_); row < system_.all_rows()) {
      stop(by_ilu ? "ILU" : "Jacobi", " has a zero pivot in row ", row,
           ", so it needs another preconditioner or order of rows");
    }
    if (!by_ilu) diagonal_ = diagonal_of(ctx_, system_.a);
  }

  void solve(Offset column, const Array& given, const Array& result) {
    column_ = column;
    iterations_ = 0;
    residual_ = 1;
    const double largest = system_.largest(given);
    if (!std::isfinite(largest)) stop("the right-hand side holds NaN or infinity");
    if (largest == 0) return fill(ctx_, result, 0);

    const RightHandSide rhs(system_, given, by_row_);
    const Array x = system_.vector();
    const Array r = system_.vector();
    fill(ctx_, x, 0);
    copy(ctx_, rhs.b, r);
    residual_ = rhs.relative(system_, r);
    while (residual_ > options_.tolerance) {
      if (iterations_ >= options_.max_iterations) stop("no convergence to ", options_.tolerance);
      const double estimate =
          options_.method == Krylov::cg ? cg_cycle(rhs, x, r) : gmres_cycle(rhs, x, r);
      system_.residual(rhs.b, x, r);
      residual_ = rhs.relative(system_, r);
      if (!std::isfinite(residual_)) stop("the iteration gave NaN or infinity");
      if (residual_ > options_.tolerance && residual_ > 2 * estimate && is_rounding_error(rhs, x))
        break;
    }
    axpby(ctx_, rhs.scale, x, 0, result);
    if (!std::isfinite(system_.largest(result))) stop("the solution overflows ", name_of(x.type));
  }

 private:
  template <class... Parts>
  [[noreturn]] void stop(const Parts&... cause) const {
    throw SolveFailure(join("spadix::", op_, ": ", cause..., " (",
                            options_.method == Krylov::cg ? "CG" : "GMRES", ", right-hand side ",
                            column_, ", ", iterations_, " iterations, relative residual ",
                            std::setprecision(3), residual_, ")"));
  }

  /// Whether the residual is no more than rounding the solution alone can cause, and still small.
  bool is_rounding_error(const RightHandSide& rhs, const Array& x) const {
    if (residual_ > std::sqrt(options_.tolerance)) return false;
    const Array bound = system_.magnitudes_times(magnitudes(ctx_, x));
    return residual_ <= 2 * epsilon_of(x.type) * rhs.relative(system_, bound);
  }

  void precondition(const Array& r, const Array& z) const {
    if (options_.preconditioner == Preconditioner::none) return copy(ctx_, r, z);
    if (options_.preconditioner == Preconditioner::jacobi)
      return pointwise::divide.run(ctx_, r, diagonal_, z);
    solve_triangle(ctx_, factors_, Triangle::lower, Diagonal::unit, r, z);
    solve_triangle(ctx_, factors_, Triangle::upper, Diagonal::stored, z, z);
  }

  bool goes_on() const {
    return residual_ > options_.tolerance && iterations_ < options_.max_iterations;
  }

  // Each cycle improves x, uses up r, and returns what it takes the residual to be.

  double cg_cycle(const RightHandSide& rhs, const Array& x, const Array& r) {
    const Array p = system_.vector();
    const Array z = system_.vector();
    const Array correction =
        system_.vector();  // apart from x, whose rounding would swallow small steps
    fill(ctx_, correction, 0);
    for (double before = 0; goes_on(); ++iterations_) {
      precondition(r, z);
      const double rz = system_.dot(r, z);
      axpby(ctx_, 1, z, before == 0 ? 0 : rz / before, p);
      before = rz;
      system_.multiply(p, z, true);
      const double curvature = system_.dot(p, z);
      if (!std::isfinite(rz + curvature)) stop("the iteration gave NaN or infinity");
      if (curvature <= 0 || rz <= 0)
        stop("breakdown: the ", curvature <= 0 ? "matrix" : "preconditioner",
             " is not positive definite");
      axpby(ctx_, rz / curvature, p, 1, correction);
      axpby(ctx_, -rz / curvature, z, 1, r);
      residual_ = rhs.relative(system_, r);
    }
    axpby(ctx_, 1, correction, 1, x);
    return residual_;
  }

  double gmres_cycle(const RightHandSide& rhs, const Array& x, const Array& r) {
    const Array z = system_.vector();
    std::vector<Array> basis{rhs.weighted(ctx_, r)};
    scale(ctx_, 1 / (residual_ * rhs.length), basis[0]);
    std::vector<std::vector<double>> triangle;         // the rotated Hessenberg matrix, by columns
    std::vector<std::pair<double, double>> rotations;  // cosines and sines
    std::vector<double> g{residual_ * rhs.length};
    const auto most =
        static_cast<std::size_t>(std::min<Offset>(options_.restart, system_.all_rows()));
    for (std::size_t k = 0; k < most && goes_on(); ++k, ++iterations_) {
      precondition(rhs.unweighted(ctx_, basis[k]), z);
      Array w = system_.vector();
      system_.multiply(z, w);
      w = rhs.weighted(ctx_, w);
      std::vector<double>& h = triangle.emplace_back();
      for (const Array& v : basis) {
        h.push_back(system_.dot(w, v));
        axpby(ctx_, -h.back(), v, 1, w);
      }
      const double rest = system_.length(w);
      for (std::size_t i = 0; i < k; ++i) {
        const auto [c, s] = rotations[i];
        std::tie(h[i], h[i + 1]) = std::pair(c * h[i] + s * h[i + 1], c * h[i + 1] - s * h[i]);
      }
      const double pivot = std::hypot(h[k], rest);
      if (!std::isfinite(pivot)) stop("the iteration gave NaN or infinity");
      if (pivot == 0) stop("breakdown: the matrix is singular");
      rotations.emplace_back(h[k] / pivot, rest / pivot);
      h[k] = pivot;
      g.push_back(-rotations[k].second * g[k]);
      g[k] *= rotations[k].first;
      residual_ = std::abs(g.back()) / rhs.length;
      if (rest > 0) scale(ctx_, 1 / rest, w);
      basis.push_back(w);
    }

    const Array& step = basis.back();
    for (std::size_t k = triangle.size(); k-- > 0;) {
      const double y = g[k] / triangle[k][k];
      for (std::size_t i = 0; i < k; ++i) g[i] -= y * triangle[k][i];
      axpby(ctx_, y, basis[k], k + 1 == triangle.size() ? 0 : 1, step);
    }
    precondition(rhs.unweighted(ctx_, step), z);
    axpby(ctx_, 1, z, 1, x);
    return residual_;
  }

  Context ctx_;
  const char* op_;
  System system_;
  SolveOptions options_;
  Operand factors_;
  Array diagonal_;
  std::optional<Array> by_row_;

  Offset column_ = 0;
  Offset iterations_ = 0;
  double residual_ = 1;  // relative
};

}  // namespace

void solve_iteratively(const Context& ctx, const char* op, const Operand& a, const Array& b,
                       const Array& x, const SolveOptions& options, const SpreadMatrix* spread) {
  if (x.cols == 0 || (spread != nullptr ? spread->all_rows() : x.rows) == 0) return;
  Solver solver(ctx, op, a, options, spread);
  const Array all =
      scratch_array(ctx, "spadix::solve::solution", x.type, x.cols, x.rows).transposed();
  for (Offset j = 0; j < x.cols; ++j) solver.solve(j, b.columns(j, 1), all.columns(j, 1));
  copy(ctx, all, x);  // only now, so that an error leaves x as it was
}

void check_solve_options(const char* op, const SolveOptions& options) {
  if (!(options.tolerance >= 0 && options.tolerance < 1) || options.max_iterations < 1 ||
      options.restart < 1) {
    fail(op, "tolerance is ", options.tolerance, ", max_iterations ", options.max_iterations,
         " and restart ", options.restart,
         ", but the first must be at least 0 and below 1, and the others at least 1");
  }
}

void check_solution(const Context& ctx, const char* op, const Operand& a, const Array& b,
                    const Array& x, double tolerance) {
  const Array r = scratch_array(ctx, "spadix::solve::residual", b.type, b.rows, b.cols);
  copy(ctx, b, r);
  spmm(ctx, -1, a, x, 1, r);
  const System system{ctx, a, nullptr};
  const std::optional<Array> by_row = row_weights(system);
  for (Offset j = 0; j < b.cols; ++j) {
    const Array residual = contiguous(ctx, r.columns(j, 1));
    double relative = largest_magnitude(ctx, residual) == 0 ? 0 : INFINITY;
    if (largest_magnitude(ctx, b.columns(j, 1)) > 0) {
      const RightHandSide rhs(system, b.columns(j, 1), by_row);
      scale(ctx, 1 / rhs.scale, residual);
      relative = rhs.relative(system, residual);
    }
    if (!(relative <= tolerance)) {
      fail(op, "the application's solver left a relative residual of ", std::setprecision(3),
           relative, " for right-hand side ", j, ", above the tolerance of ", tolerance);
    }
  }
}

}  // namespace spadix::detail
