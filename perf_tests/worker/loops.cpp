// The C library's exp and log would keep these loops from being vectorized, so they use spadix's.
#include "loops.hpp"

#include <algorithm>
#include <spadix/backends/primitives/exp_log.hpp>
#include <vector>

namespace perf {
namespace {

using spadix::detail::simd_exp;
using spadix::detail::simd_log;

template <class T>
struct Typed {
  explicit Typed(const LoopOperands& o)
      : x(static_cast<const T*>(o.x)),
        u(static_cast<const T*>(o.u)),
        v(static_cast<const T*>(o.v)),
        g(static_cast<const T*>(o.g)),
        dx(static_cast<T*>(o.dx)),
        du(static_cast<T*>(o.du)),
        dv(static_cast<T*>(o.dv)) {}

  const T *x, *u, *v, *g;
  T *dx, *du, *dv;
};

double formula_loop(const LoopOperands& operands) {
  const Typed<double> o(operands);
  const double a = o.u[0];
  double loss = 0;
  double da = 0;
#pragma omp parallel for simd reduction(+ : loss, da) firstprivate(o)
  for (std::int64_t k = 0; k < operands.rows; ++k) {
    const double x = o.x[k];
    const double inverse = 1 / (1 + x * x);
    const double ratio = (1 - x * x) * inverse;
    const double residual = a * x * ratio + 0.5 * x - o.g[k];
    loss += residual * residual;
    da += 2 * residual * x * ratio;
    o.dx[k] = 2 * residual * (a * (ratio - 4 * x * x * inverse * inverse) + 0.5);
  }
  o.du[0] = da;
  return loss;
}

/// `row(o, i, cols, du)` adds to a thread's own du, and returns row i's part of the value.
template <float (*row)(Typed<float>, std::int64_t, std::int64_t, float*)>
double over_rows(const LoopOperands& operands) {
  const Typed<float> o(operands);
  std::fill_n(o.du, operands.cols, 0.0F);
  double loss = 0;
#pragma omp parallel reduction(+ : loss)
  {
    std::vector<float> du(operands.cols);
#pragma omp for nowait
    for (std::int64_t i = 0; i < operands.rows; ++i) loss += row(o, i, operands.cols, du.data());
#pragma omp critical
    for (std::int64_t j = 0; j < operands.cols; ++j) o.du[j] += du[j];
  }
  return loss;
}

/// GCC does not vectorize the two loops as one. The row stays in the cache between them.
float logistic_row(Typed<float> o, std::int64_t i, std::int64_t cols, float* du) {
  const float* x = o.x + i * cols;
  const float* y = o.g + i * cols;
  const float* u = o.u;
  const float v = o.v[i];
  float* dx = o.dx + i * cols;
#pragma omp simd
  for (std::int64_t j = 0; j < cols; ++j) dx[j] = simd_exp(-std::abs(x[j] * u[j] + v));
  float loss = 0;
  float dv = 0;
#pragma omp simd reduction(+ : loss, dv)
  for (std::int64_t j = 0; j < cols; ++j) {
    const float z = x[j] * u[j] + v;
    const float small = dx[j];
    const float dz = (z > 0 ? 1 : small) / (1 + small) - y[j];
    loss += (z > 0 ? z : 0) + simd_log(1 + small) - y[j] * z;
    dv += dz;
    du[j] += dz * x[j];
    dx[j] = dz * u[j];
  }
  o.dv[i] = dv;
  return loss;
}

float gaussian_row(Typed<float> o, std::int64_t i, std::int64_t cols, float* du) {
  const float scale = std::exp(-o.v[i]);
  float squares = 0;
#pragma omp simd reduction(+ : squares)
  for (std::int64_t j = 0; j < cols; ++j) {
    const float z = (o.x[i * cols + j] - o.u[j]) * scale;
    squares += z * z;
    du[j] -= z * scale;
    o.dx[i * cols + j] = z * scale;
  }
  o.dv[i] = static_cast<float>(cols) - squares;
  return 0.5F * squares + static_cast<float>(cols) * o.v[i];
}

/// Rows are too short for vectors, so a block of them is taken as one run of entries. dx first
/// holds each entry's v, and a buffer its term of dv.
double stored_chain_loop(const LoopOperands& operands) {
  constexpr std::int64_t block = 128;
  const Typed<float> o(operands);
  const std::int64_t* offsets = operands.offsets;
  double loss = 0;
#pragma omp parallel reduction(+ : loss) firstprivate(o)
  {
    std::vector<float> terms;
#pragma omp for schedule(dynamic, 16)
    for (std::int64_t first = 0; first < operands.rows; first += block) {
      const std::int64_t last = std::min(first + block, operands.rows);
      const std::int64_t begin = offsets[first];
      const std::int64_t end = offsets[last];
      terms.resize(std::max<std::size_t>(terms.size(), end - begin));
      float* term = terms.data();
      for (auto i = first; i < last; ++i)
        std::fill(o.dx + offsets[i], o.dx + offsets[i + 1], o.v[i]);
      float part = 0;
#pragma omp simd reduction(+ : part)
      for (std::int64_t k = begin; k < end; ++k) {
        const float residual = o.x[k] * o.dx[k] - o.g[k];
        const float slope = 2 * residual / (1 + residual * residual);
        part += simd_log(1 + residual * residual);
        term[k - begin] = slope * o.x[k];
        o.dx[k] *= slope;
      }
      loss += part;
      for (auto i = first; i < last; ++i) {
        float dv = 0;
        for (std::int64_t k = offsets[i]; k < offsets[i + 1]; ++k) dv += term[k - begin];
        o.dv[i] = dv;
      }
    }
  }
  return loss;
}

const bool loops_are_added = [] {
  loops() = {{"formula", formula_loop},
             {"logistic", over_rows<logistic_row>},
             {"gaussian", over_rows<gaussian_row>},
             {"stored_chain", stored_chain_loop}};
  return true;
}();

}  // namespace
}  // namespace perf
