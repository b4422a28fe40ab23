// Conjugate gradients, and restarted GMRES with the preconditioner on the right (Saad, Iterative
// Methods for Sparse Linear Systems). Both run in cycles that start from the true residual, so that
// convergence is never taken from a recurrence that has drifted.
#include <algorithm>
#include <cmath>
#include <iomanip>
#include <optional>
#include <spadix/error.hpp>
#include <spadix/formats/conversion.hpp>
#include <spadix/ops/krylov.hpp>
#include <spadix/ops/pointwise.hpp>
#include <spadix/ops/products.hpp>
#include <spadix/ops/triangular.hpp>
#include <spadix/ops/vectors.hpp>

namespace spadix::detail {
namespace {

double epsilon_of(ScalarType type) { return type == ScalarType::float32 ? 0x1p-23 : 0x1p-52; }

/// A power of two near the largest magnitude. Dividing by it is exact, and keeps norms in range.
double scale_of(double largest, ScalarType type) {
  const int limit = type == ScalarType::float32 ? 126 : 1022;
  return std::ldexp(1.0, std::clamp(std::ilogb(largest), -limit, limit));
}

/// The reciprocals of the rows' sizes, if those differ so much that the large rows would hide the
/// others' residuals, as penalties on a boundary do.
std::optional<Array> row_weights(const Context& ctx, const Operand& a) {
  constexpr double most_spread = 1e6;
  const ScalarType type = a.values.type;
  Array sizes = scratch_array(ctx, "spadix::solve::vector", type, a.rows(), 1);
  spmm(ctx, 1, {a.support, magnitudes(ctx, a.values)}, constant_array(ctx, type, a.cols(), 1, 1), 0,
       sizes);
  const double largest = largest_magnitude(ctx, sizes);
  pointwise::divide.run(ctx, constant_array(ctx, type, a.rows(), 1, 1), sizes, sizes);
  const double inverse = largest_magnitude(ctx, sizes);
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
  RightHandSide(const Context& ctx, const Array& given, const std::optional<Array>& by_row)
      : b(scratch_array(ctx, "spadix::solve::vector", given.type, given.rows, 1)) {
    const auto largest = [&](const Array& v) { return largest_magnitude(ctx, v); };
    const auto evened = [&](const Array& v) {
      return combined(ctx, pointwise::multiply, v, *by_row);
    };
    scale = scale_of(
        by_row ? std::sqrt(largest(given)) * std::sqrt(largest(evened(given))) : largest(given),
        given.type);
    axpby(ctx, 1 / scale, given, 0, b);
    length = length_of(ctx, b);
    if (!by_row) return;
    // A residual that is small in this norm is so beside b, both as it is and with the rows evened
    // out.
    const Array plain = constant_array(ctx, b.type, b.rows, 1, 1 / length);
    const Array even = constant_array(ctx, b.type, b.rows, 1, 1 / length_of(ctx, evened(b)));
    weights = combined(ctx, pointwise::maximum, evened(even), plain);
    length = 1;
  }

  Array weighted(const Context& ctx, const Array& v) const {
    return weights ? combined(ctx, pointwise::multiply, v, *weights) : v;
  }
  Array unweighted(const Context& ctx, const Array& v) const {
    return weights ? combined(ctx, pointwise::divide, v, *weights) : v;
  }
  double relative(const Context& ctx, const Array& residual) const {
    return length_of(ctx, weighted(ctx, residual)) / length;
  }

  Array b;
  double scale;
  double length;
  std::optional<Array> weights;
};

class Solver {
 public:
  Solver(Context ctx, const char* op, const Operand& a, const SolveOptions& options)
      : ctx_(std::move(ctx)), op_(op), a_(in_row_order(ctx_, a)), options_(options) {
    if (options_.tolerance == 0)
      options_.tolerance = a.values.type == ScalarType::float32 ? 1e-5 : 1e-10;
    if (!std::isfinite(largest_magnitude(ctx_, a_.values)))
      stop("the matrix holds NaN or infinity");
    by_row_ = row_weights(ctx_, a_);
    if (options.preconditioner == Preconditioner::none) return;
    const bool by_ilu = options.preconditioner == Preconditioner::ilu;
    factors_ = by_ilu ? incomplete_lu(ctx_, a_) : a_;
    if (const Offset row = first_bad_pivot(ctx_, factors_); row < a_.rows()) {
      stop(by_ilu ? "ILU" : "Jacobi", " has a zero pivot in row ", row,
           ", so it needs another preconditioner or order of rows");
    }
    if (!by_ilu) diagonal_ = diagonal_of(ctx_, a_);
  }

  void solve(Offset column, const Array& given, const Array& result) {
    column_ = column;
    iterations_ = 0;
    residual_ = 1;
    const double largest = largest_magnitude(ctx_, given);
    if (!std::isfinite(largest)) stop("the right-hand side holds NaN or infinity");
    if (largest == 0) return fill(ctx_, result, 0);

    const RightHandSide rhs(ctx_, given, by_row_);
    const Array x = vector();
    const Array r = vector();
    fill(ctx_, x, 0);
    copy(ctx_, rhs.b, r);
    residual_ = rhs.relative(ctx_, r);
    while (residual_ > options_.tolerance) {
      if (iterations_ >= options_.max_iterations) stop("no convergence to ", options_.tolerance);
      const double estimate =
          options_.method == Krylov::cg ? cg_cycle(rhs, x, r) : gmres_cycle(rhs, x, r);
      copy(ctx_, rhs.b, r);
      spmm(ctx_, -1, a_, x, 1, r);
      residual_ = rhs.relative(ctx_, r);
      if (!std::isfinite(residual_)) stop("the iteration gave NaN or infinity");
      if (residual_ > options_.tolerance && residual_ > 2 * estimate && is_rounding_error(rhs, x))
        break;
    }
    axpby(ctx_, rhs.scale, x, 0, result);
    if (!std::isfinite(largest_magnitude(ctx_, result)))
      stop("the solution overflows ", name_of(x.type));
  }

 private:
  template <class... Parts>
  [[noreturn]] void stop(const Parts&... cause) const {
    fail(op_, cause..., " (", options_.method == Krylov::cg ? "CG" : "GMRES", ", right-hand side ",
         column_, ", ", iterations_, " iterations, relative residual ", std::setprecision(3),
         residual_, ")");
  }

  Array vector() const {
    return scratch_array(ctx_, "spadix::solve::vector", a_.values.type, a_.rows(), 1);
  }

  /// Whether the residual is no more than rounding the solution alone can cause, and still small.
  bool is_rounding_error(const RightHandSide& rhs, const Array& x) const {
    if (residual_ > std::sqrt(options_.tolerance)) return false;
    const Array bound = vector();
    spmm(ctx_, 1, {a_.support, magnitudes(ctx_, a_.values)}, magnitudes(ctx_, x), 0, bound);
    return residual_ <= 2 * epsilon_of(x.type) * rhs.relative(ctx_, bound);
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
    const Array p = vector();
    const Array z = vector();
    const Array correction = vector();  // apart from x, whose rounding would swallow small steps
    fill(ctx_, correction, 0);
    for (double before = 0; goes_on(); ++iterations_) {
      precondition(r, z);
      const double rz = inner_product(ctx_, r, z);
      axpby(ctx_, 1, z, before == 0 ? 0 : rz / before, p);
      before = rz;
      spmm(ctx_, 1, a_, p, 0, z);
      const double curvature = inner_product(ctx_, p, z);
      if (!std::isfinite(rz + curvature)) stop("the iteration gave NaN or infinity");
      if (curvature <= 0 || rz <= 0)
        stop("breakdown: the ", curvature <= 0 ? "matrix" : "preconditioner",
             " is not positive definite");
      axpby(ctx_, rz / curvature, p, 1, correction);
      axpby(ctx_, -rz / curvature, z, 1, r);
      residual_ = rhs.relative(ctx_, r);
    }
    axpby(ctx_, 1, correction, 1, x);
    return residual_;
  }

  double gmres_cycle(const RightHandSide& rhs, const Array& x, const Array& r) {
    const Array z = vector();
    std::vector<Array> basis{rhs.weighted(ctx_, r)};
    scale(ctx_, 1 / (residual_ * rhs.length), basis[0]);
    std::vector<std::vector<double>> triangle;         // the rotated Hessenberg matrix, by columns
    std::vector<std::pair<double, double>> rotations;  // cosines and sines
    std::vector<double> g{residual_ * rhs.length};
    const auto most = static_cast<std::size_t>(std::min<Offset>(options_.restart, a_.rows()));
    for (std::size_t k = 0; k < most && goes_on(); ++k, ++iterations_) {
      precondition(rhs.unweighted(ctx_, basis[k]), z);
      Array w = vector();
      spmm(ctx_, 1, a_, z, 0, w);
      w = rhs.weighted(ctx_, w);
      std::vector<double>& h = triangle.emplace_back();
      for (const Array& v : basis) {
        h.push_back(inner_product(ctx_, w, v));
        axpby(ctx_, -h.back(), v, 1, w);
      }
      const double rest = length_of(ctx_, w);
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
  Operand a_;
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
                       const Array& x, const SolveOptions& options) {
  if (x.size() == 0) return;
  Solver solver(ctx, op, a, options);
  const Array all =
      scratch_array(ctx, "spadix::solve::solution", x.type, x.cols, x.rows).transposed();
  for (Offset j = 0; j < x.cols; ++j) solver.solve(j, b.columns(j, 1), all.columns(j, 1));
  copy(ctx, all, x);  // only now, so that an error leaves x as it was
}

void check_solution(const Context& ctx, const char* op, const Operand& a, const Array& b,
                    const Array& x, double tolerance) {
  const Array r = scratch_array(ctx, "spadix::solve::residual", b.type, b.rows, b.cols);
  copy(ctx, b, r);
  spmm(ctx, -1, a, x, 1, r);
  const std::optional<Array> by_row = row_weights(ctx, a);
  for (Offset j = 0; j < b.cols; ++j) {
    const Array residual = contiguous(ctx, r.columns(j, 1));
    double relative = largest_magnitude(ctx, residual) == 0 ? 0 : INFINITY;
    if (largest_magnitude(ctx, b.columns(j, 1)) > 0) {
      const RightHandSide rhs(ctx, b.columns(j, 1), by_row);
      scale(ctx, 1 / rhs.scale, residual);
      relative = rhs.relative(ctx, residual);
    }
    if (!(relative <= tolerance)) {
      fail(op, "the application's solver left a relative residual of ", std::setprecision(3),
           relative, " for right-hand side ", j, ", above the tolerance of ", tolerance);
    }
  }
}

}  // namespace spadix::detail
