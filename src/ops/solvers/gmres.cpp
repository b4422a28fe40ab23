// Restarted GMRES with the preconditioner on the right (Saad, Iterative Methods for Sparse Linear
// Systems). The basis is that of the system whose rows are weighted.
#include <algorithm>
#include <complex>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/solvers/arnoldi_basis.hpp>
#include <tuple>
#include <utility>

namespace spadix::detail {
namespace {

using HessenbergEntry = std::complex<double>;
using HessenbergVector = std::vector<HessenbergEntry>;

/// One column's least-squares problem, with the Hessenberg matrix rotated into a triangle R. In a
/// real system all the imaginary parts are 0.
class HessenbergQr {
 public:
  explicit HessenbergQr(double length) : g_{length} {}

  /// Takes in a column h, with `rest` below it, and returns its pivot. It must be finite and not 0
  /// for anything else to be used.
  double extend(HessenbergVector h, double rest) {
    const std::size_t k = r_.size();
    for (std::size_t i = 0; i < k; ++i) {
      const auto [c, s] = rotations_[i];
      std::tie(h[i], h[i + 1]) =
          std::pair(std::conj(c) * h[i] + s * h[i + 1], c * h[i + 1] - s * h[i]);
    }
    const double pivot = std::hypot(std::abs(h[k]), rest);
    rotations_.emplace_back(h[k] / pivot, rest / pivot);
    h[k] = pivot;
    r_.push_back(std::move(h));
    g_.push_back(-rotations_[k].second * g_[k]);
    g_[k] *= std::conj(rotations_[k].first);
    return pivot;
  }

  double residual() const { return std::abs(g_.back()); }
  HessenbergVector solution() const { return solved({g_.begin(), g_.end() - 1}); }

  /// A bound from above, and usually a close one: a step of inverse iteration, from signs that are
  /// chosen to grow.
  double least_singular_value() const {
    HessenbergVector v(r_.size());
    for (std::size_t k = 0; k < r_.size(); ++k) {
      HessenbergEntry known = 0;
      for (std::size_t i = 0; i < k; ++i) known += v[i] * std::conj(r_[k][i]);
      v[k] = -(known + (known == 0.0 ? 1 : known / std::abs(known))) / r_[k][k].real();
    }
    const auto length = [](const HessenbergVector& u) {
      double squares = 0;
      for (const HessenbergEntry z : u) squares += z.real() * z.real() + z.imag() * z.imag();
      return std::sqrt(squares);
    };
    return length(v) / length(solved(v));
  }

 private:
  /// R^-1 v
  HessenbergVector solved(HessenbergVector v) const {
    for (std::size_t k = r_.size(); k-- > 0;) {
      v[k] /= r_[k][k].real();
      for (std::size_t i = 0; i < k; ++i) v[i] -= v[k] * r_[k][i];
    }
    return v;
  }

  std::vector<HessenbergVector> r_;                            // by columns
  std::vector<std::pair<HessenbergEntry, double>> rotations_;  // cosines and sines
  HessenbergVector g_;
};

}  // namespace

Array gmres_cycle(Iteration& run) {
  const int width = run.width;
  const int parts = run.parts;
  const bool has_weights = run.weights.cols > 0;
  Array z = run.panel();
  const auto weigh = [&](const Array& v) {
    if (has_weights) pointwise::multiply.run(run.ctx, v, run.weights, v);
  };
  const auto precondition = [&](const Array& v) {
    if (has_weights) pointwise::over.run(run.ctx, v, run.weights, run.r);
    run.precondition(has_weights ? run.r : v, z);
  };

  std::vector<double> lengths(width);
  std::vector<HessenbergQr> problems;
  for (int j = 0; j < width; ++j) {
    if (run.columns[j].is_active) lengths[j] = run.columns[j].residual * run.length_of_side(j);
    problems.emplace_back(lengths[j]);
  }
  Array w = std::exchange(run.r, run.panel());
  weigh(w);

  ArnoldiBasis basis(run);
  const Offset most = std::min<Offset>(run.options.restart, run.system.space.dimension() / parts);
  Offset count = 0;
  while (count < most && run.goes_on()) {
    basis.append(w, lengths);
    ++count;
    precondition(basis.last());
    w = run.panel();
    run.system.a.apply(z, w);
    weigh(w);
    const std::vector<double> found = basis.orthogonalize(w);
    for (int j = 0; j < width; ++j) {
      Progress& column = run.columns[j];
      lengths[j] = 0;
      if (!column.is_active) continue;
      HessenbergVector h(count);
      for (Offset i = 0; i < count; ++i)
        h[i] = {found[parts * i * width + j], parts > 1 ? found[(2 * i + 1) * width + j] : 0};
      const double rest = std::sqrt(found[parts * count * width + j]);
      const double pivot = problems[j].extend(std::move(h), rest);
      if (pivot == 0) column.fail_as_singular();
      if (pivot == 0 || !column.require_finite(pivot)) continue;
      column.note_size(pivot);
      run.advance(j, problems[j].residual());
      if (column.is_active) lengths[j] = rest;
    }
  }
  if (count == 0) {  // given up at a restart
    fill(run.ctx, z, 0);
    return z;
  }

  std::vector<double> coefficients(parts * count * width);
  for (int j = 0; j < width; ++j) {
    if (run.columns[j].is_done) continue;
    run.columns[j].note_size(problems[j].least_singular_value());
    const HessenbergVector y = problems[j].solution();
    for (std::size_t i = 0; i < y.size(); ++i) {
      coefficients[parts * i * width + j] = -y[i].real();
      if (parts > 1) coefficients[(2 * i + 1) * width + j] = -y[i].imag();
    }
  }
  basis.combine(coefficients, w);
  precondition(w);
  return z;
}

}  // namespace spadix::detail
