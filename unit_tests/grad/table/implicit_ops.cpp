#include "implicit_ops.hpp"

#include <numeric>
#include <spadix/grad/eigsh.hpp>
#include <spadix/grad/find_root.hpp>
#include <spadix/grad/jacobian.hpp>
#include <spadix/grad/lstsq.hpp>

#include "element_ops.hpp"
#include "row_ops.hpp"
#include "simulation_ops.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

constexpr double fit_damping = 2;
constexpr double lowering = 200;

Mat diagonal_of(const Mat& v) {
  return generate({v.cols, v.cols}, [&](int i, int j) { return i == j ? v.at(0, i) : 0; });
}

Mat by_normal_equations(const Mat& a, const Mat& b, double damping) {
  const Mat dense = to_dense(a);
  const Mat shift = diagonal_of(Mat(1, a.cols, 1) + damping * damping);
  return solve(matmul(transpose(dense), dense) + shift, matmul(transpose(dense), to_dense(b)));
}

/// A constant with ones at the start of the diagonal, in the type of `like`.
Expr leading_ones(const Expr& like, std::int64_t count) {
  const auto in_type = [&](auto one) -> Expr {
    using Scalar = decltype(one);
    std::vector<int> ramp(count);
    std::iota(ramp.begin(), ramp.end(), 0);
    return Coo<Scalar>(exec(), like.extent(-1), like.extent(-1), view_of<int>(ramp),
                       view_of<int>(ramp), view_of<Scalar>(std::vector<double>(count, 1)));
  };
  return holds_float(like) ? in_type(1.0F) : in_type(1.0);
}

Expr lowered(const Expr& a) { return a + transpose(a) - lowering * leading_ones(a, 1); }

Expr scaled_squares(const std::pair<Expr, Expr>& pair) {
  const auto& [w, V] = pair;
  return square(V) * (V.rank() == 3 ? reshape(w, {V.extent(0), 1, 1}) : w) / lowering;
}

}  // namespace

Mat logdet(const Mat& a) { return log(abs(det(a))); }

Expr damped_fit(const Expr& a, const Expr& b) {
  return spadix::lstsq(a, b, spadix::LstsqOptions{fit_damping});
}
Mat damped_fit(const Mat& a, const Mat& b) { return by_normal_equations(a, b, fit_damping); }

Expr tall_fit(const Expr& a, const Expr& b) {
  return spadix::lstsq(concat_rows(a, transpose(a)), concat_rows(b, 2 * b));
}
Mat tall_fit(const Mat& a, const Mat& b) {
  return by_normal_equations(concat_rows(a, transpose(a)), concat_rows(b, 2 * b), 0);
}

Expr wide_fit(const Expr& a, const Expr& b) {
  return spadix::lstsq(concat_columns(a, transpose(a)), b);
}
Mat wide_fit(const Mat& a, const Mat& b) {
  const Mat wide = to_dense(concat_columns(a, transpose(a)));
  return matmul(transpose(wide), solve(matmul(wide, transpose(wide)), b));
}

Expr lowest_mode(const Expr& a) { return scaled_squares(spadix::eigsh(lowered(a), 1)); }
Mat lowest_mode(const Mat& a) { return lowest_mode(a, Mat(1, a.cols, 1)); }

Expr lowest_mode(const Expr& a, const Expr& m) {
  const Expr mass = leading_ones(a, a.extent(-1)) * (1 + square(m));
  return scaled_squares(spadix::generalized_eigsh(lowered(a), mass, 1));
}

/// By inverse iteration, with a shift that follows the Rayleigh quotient from below.
Mat lowest_mode(const Mat& a, const Mat& m) {
  Mat stiffness = to_dense(a + transpose(a));
  stiffness(0, 0) -= lowering;
  const Mat mass = diagonal_of(1 + square(m));
  Mat v(a.rows, 1);
  v(0, 0) = 1;
  Mat w;
  for (int step = 0; step < 8; ++step) {
    w = dot(v, matmul(stiffness, v)) / dot(v, matmul(mass, v));
    v = solve(stiffness - (w - 1e-3) * mass, matmul(mass, v));
    v = v / sqrt(dot(v, matmul(mass, v)));
  }
  return square(v) * w / lowering;
}

Expr cubic_root(const Expr& a, const Expr& b) {
  const Expr loads = as_column(b);
  const auto residual = [&](const Expr& u) { return matmul(a, u) + pow(u, 3) - loads; };
  return sum(spadix::find_root(residual, 0 * matmul(a, loads)), -1);
}
Mat cubic_root(const Mat& a, const Mat& b) {
  Mat u = 0 * b;
  for (int step = 0; step < 8; ++step)
    u = u - solve(a + diagonal_of(3 * square(u)), matmul(a, u) + pow(u, 3) - b);
  return u;
}

Expr jacobian_of_sines(const Expr& a, const Expr& v) {
  return spadix::jacobian(exec(), [&](const Expr& u) { return matmul(a, sin(u)); })(v);
}
Mat jacobian_of_sines(const Mat& a, const Mat& v) {
  return generate(
      {a.rows, a.cols}, [&](int i, int j) { return a.at(i, j) * std::cos(v.at(0, j)); },
      [&](int i, int j) { return a.has(i, j); });
}

Expr hessian_of_sines(const Expr& a, const Expr& v) {
  return spadix::hessian(exec(), [&](const Expr& u) { return dot(u, matmul(a, sin(u))); })(v);
}
Mat hessian_of_sines(const Mat& a, const Mat& v) {
  const Mat first = jacobian_of_sines(a, v);
  const Mat own = matmul(transpose(a), v) * sin(v);
  return generate(
      {a.rows, a.cols},
      [&](int i, int j) { return first.at(i, j) + first.at(j, i) - (i == j ? own.at(0, i) : 0); },
      [&](int i, int j) { return i == j || a.has(i, j) || a.has(j, i); });
}

}  // namespace test
