#include <algorithm>
#include <numeric>
#include <spadix/ops/solvers/iteration.hpp>
#include <tuple>

namespace spadix::detail {
namespace {

template <class... Parts>
[[noreturn]] void break_down(const Parts&... cause) {
  throw SolveFailure(join(cause...));
}

/// An upper triangular matrix, by columns.
using UpperTriangle = std::vector<std::vector<double>>;

/// Overwrites the first elements of g with R^-1 g.
void back_substitute(const UpperTriangle& r, std::vector<double>& g) {
  for (std::size_t k = r.size(); k-- > 0;) {
    g[k] /= r[k][k];
    for (std::size_t i = 0; i < k; ++i) g[i] -= g[k] * r[k][i];
  }
}

/// A bound from above, and usually a close one: a step of inverse iteration, from signs that are
/// chosen to grow.
double least_singular_value(const UpperTriangle& r) {
  std::vector<double> v(r.size());
  for (std::size_t k = 0; k < r.size(); ++k) {
    const double known = std::inner_product(v.data(), v.data() + k, r[k].data(), 0.0);
    v[k] = -(known + std::copysign(1.0, known)) / r[k][k];
  }
  const auto length = [&] {
    return std::sqrt(std::inner_product(v.begin(), v.end(), v.begin(), 0.0));
  };
  const double before = length();
  back_substitute(r, v);
  return before / length();
}

}  // namespace

Iteration::Iteration(const LinearSystem& system, const Preconditioning& preconditioner,
                     bool transposed, const RightHandSide& rhs, const SolveOptions& options)
    : x(system.space.vector()),
      true_residual(rhs.b),
      system_(system),
      space_(system.space),
      ctx_(space_.ctx),
      preconditioner_(preconditioner),
      transposed_(transposed),
      rhs_(rhs),
      options_(options) {}

std::optional<std::string> Iteration::run() try {
  iterate();
  return std::nullopt;
} catch (const SolveFailure& failure) {
  return failure.what();
}

void Iteration::iterate() {
  const Array r = space_.vector();
  fill(ctx_, x, 0);
  residual = rhs_.relative(true_residual);
  while (residual > options_.tolerance) {
    if (iterations >= options_.max_iterations) {
      if (is_rounding_error()) return;
      break_down("no convergence to ", options_.tolerance);
    }
    copy(ctx_, true_residual, r);
    const double estimate = options_.method == Krylov::cg ? cg_cycle(r) : gmres_cycle(r);
    true_residual = system_.residual(rhs_.b, x);
    residual = rhs_.relative(true_residual);
    if (!std::isfinite(residual)) break_down("the iteration gave NaN or infinity");
    if (residual > options_.tolerance && residual > 2 * estimate && is_rounding_error()) return;
  }
}

bool Iteration::goes_on() const {
  return residual > options_.tolerance && iterations < options_.max_iterations;
}

/// Whether the residual is no more than rounding the solution alone can cause, and still small.
bool Iteration::is_rounding_error() const {
  return residual <= std::sqrt(options_.tolerance) &&
         residual <= 2 * epsilon_of(x.type) * rhs_.relative(system_.magnitudes_times(x));
}

void Iteration::note_size(double size) {
  least_size_ = std::min(least_size_, size);
  largest_size_ = std::max(largest_size_, size);
}

double Iteration::cg_cycle(const Array& r) {
  const Array p = space_.vector();
  const Array z = space_.vector();
  const Array correction =
      space_.vector();  // apart from x, whose rounding would swallow small steps
  fill(ctx_, correction, 0);
  for (double before = 0; goes_on(); ++iterations) {
    preconditioner_.apply(ctx_, transposed_, r, z);
    const double rz = space_.dot(r, z);
    axpby(ctx_, 1, z, before == 0 ? 0 : rz / before, p);
    before = rz;
    system_.a.apply_symmetric(p, z);
    const double curvature = space_.dot(p, z);
    if (!std::isfinite(rz + curvature)) break_down("the iteration gave NaN or infinity");
    if (curvature <= 0 || rz <= 0)
      break_down("breakdown: the ", curvature <= 0 ? "matrix" : "preconditioner",
                 " is not positive definite");
    note_size(curvature / rz);
    axpby(ctx_, rz / curvature, p, 1, correction);
    axpby(ctx_, -rz / curvature, z, 1, r);
    residual = rhs_.relative(r);
  }
  axpby(ctx_, 1, correction, 1, x);
  return residual;
}

double Iteration::gmres_cycle(const Array& r) {
  const Array z = space_.vector();
  std::vector<Array> basis{rhs_.weighted(r)};
  scale(ctx_, 1 / (residual * rhs_.length), basis[0]);
  UpperTriangle triangle;                            // the rotated Hessenberg matrix
  std::vector<std::pair<double, double>> rotations;  // cosines and sines
  std::vector<double> g{residual * rhs_.length};
  const auto most =
      static_cast<std::size_t>(std::min<Offset>(options_.restart, space_.dimension()));
  for (std::size_t k = 0; k < most && goes_on(); ++k, ++iterations) {
    preconditioner_.apply(ctx_, transposed_, rhs_.unweighted(basis[k]), z);
    Array w = space_.vector();
    system_.a.apply(z, w);
    w = rhs_.weighted(w);
    std::vector<double>& h = triangle.emplace_back();
    for (const Array& v : basis) {
      h.push_back(space_.dot(w, v));
      axpby(ctx_, -h.back(), v, 1, w);
    }
    const double rest = space_.norm(w);
    for (std::size_t i = 0; i < k; ++i) {
      const auto [c, s] = rotations[i];
      std::tie(h[i], h[i + 1]) = std::pair(c * h[i] + s * h[i + 1], c * h[i + 1] - s * h[i]);
    }
    const double pivot = std::hypot(h[k], rest);
    if (!std::isfinite(pivot)) break_down("the iteration gave NaN or infinity");
    met_null_vector = pivot == 0;
    if (met_null_vector) break_down("breakdown: the matrix is singular");
    note_size(pivot);
    rotations.emplace_back(h[k] / pivot, rest / pivot);
    h[k] = pivot;
    g.push_back(-rotations[k].second * g[k]);
    g[k] *= rotations[k].first;
    residual = std::abs(g.back()) / rhs_.length;
    if (rest > 0) scale(ctx_, 1 / rest, w);
    basis.push_back(w);
  }

  note_size(least_singular_value(triangle));
  back_substitute(triangle, g);
  const Array& step = basis.back();
  for (std::size_t k = triangle.size(); k-- > 0;)
    axpby(ctx_, g[k], basis[k], k + 1 == triangle.size() ? 0 : 1, step);
  preconditioner_.apply(ctx_, transposed_, rhs_.unweighted(step), z);
  axpby(ctx_, 1, z, 1, x);
  return residual;
}

}  // namespace spadix::detail
