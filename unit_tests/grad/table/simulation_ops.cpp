#include "simulation_ops.hpp"

#include <spadix/grad/checkpoint.hpp>
#include <spadix/grad/eager.hpp>
#include <spadix/grad/ir/formula.hpp>

#include "support/containers.hpp"

namespace test {
namespace {

/// Runs body(k) for each element of x, as one thread, since some sum into a scalar.
template <class Body>
struct InOrder {
  Body body;
  std::size_t count;

  KOKKOS_FUNCTION void operator()(int /*only*/) const {
    for (std::size_t k = 0; k < count; ++k) body(k);
  }
};

template <class View, class Body>
void in_order(const Exec& exec, const View& x, const Body& body) {
  Kokkos::parallel_for("test", Kokkos::RangePolicy<Exec>(exec, 0, 1),
                       InOrder<Body>{body, x.size()});
}

/// The s of element k is s[k * step].
template <class T, int step>
struct Cube {
  using Op = spadix::CustomOp<T>;
  using In = const typename Op::Input&;
  using Ins = const typename Op::Inputs&;
  using Out = const typename Op::Output&;
  using Outs = const typename Op::Outputs&;

  static Op op(const char* name) {
    Op result(name);
    result.forward = forward;
    result.adjoint = adjoint;
    result.tangent = tangent;
    result.curvature = curvature;
    return result;
  }

  static void forward(const Exec& exec, Ins in, Out out) {
    const T *x = in[0].data(), *s = in[1].data();
    T* y = out.data();
    in_order(
        exec, out, KOKKOS_LAMBDA(std::size_t k) { y[k] = s[k * step] * x[k] * x[k] * x[k]; });
  }

  static void adjoint(const Exec& exec, Ins in, In cotangent, Outs out) {
    const T *x = in[0].data(), *s = in[1].data(), *dy = cotangent.data();
    T *dx = out[0].data(), *ds = out[1].data();
    in_order(
        exec, cotangent, KOKKOS_LAMBDA(std::size_t k) {
          dx[k] = 3 * s[k * step] * x[k] * x[k] * dy[k];
          ds[k * step] += x[k] * x[k] * x[k] * dy[k];
        });
  }

  static void tangent(const Exec& exec, Ins in, Ins v, Out out) {
    const T *x = in[0].data(), *s = in[1].data(), *vx = v[0].data(), *vs = v[1].data();
    T* dy = out.data();
    in_order(
        exec, out, KOKKOS_LAMBDA(std::size_t k) {
          dy[k] = x[k] * x[k] * (3 * s[k * step] * vx[k] + x[k] * vs[k * step]);
        });
  }

  static void curvature(const Exec& exec, Ins in, In cotangent, Ins v, Outs out) {
    const T *x = in[0].data(), *s = in[1].data(), *dy = cotangent.data(), *vx = v[0].data(),
            *vs = v[1].data();
    T *hx = out[0].data(), *hs = out[1].data();
    in_order(
        exec, cotangent, KOKKOS_LAMBDA(std::size_t k) {
          hx[k] = dy[k] * x[k] * (6 * s[k * step] * vx[k] + 3 * x[k] * vs[k * step]);
          hs[k * step] += 3 * dy[k] * x[k] * x[k] * vx[k];
        });
  }
};

template <class Scalar>
Expr solve_by_callbacks_in(const Expr& a, const Expr& b) {
  spadix::Solver<Scalar> solver;
  solver.solve = [](const auto& A, const auto& rhs, const auto& x) {
    spadix::solve(exec(), A, rhs, x);
  };
  solver.solve_transposed = [](const auto& A, const auto& rhs, const auto& x) {
    spadix::solve(exec(), spadix::transposed(A), rhs, x);
  };
  return solve(a, b, solver);
}

template <class T, class Wrap>
T two_by_two_steps(const T& a, const T& v, const Wrap& wrap) {
  const T scaled = a * 0.5;
  const auto step = wrap([&](const T& u, const T& total) {
    return std::tuple<T, T>(sin(u) * v + scaled, total + sum(square(u)));
  });
  const auto twice = wrap([&](const std::vector<T>& state) {
    const auto [u, total] = std::apply(step, step(state[0], state[1]));
    return std::vector<T>{u, total};
  });
  const std::vector<T> last = twice(twice(std::vector<T>{a, T(0.0)}));
  return last[0] * tanh(last[1] / 50);
}

}  // namespace

bool holds_float(const Expr& x) {
  return spadix::detail::formula_of(x)->type == spadix::detail::ScalarType::float32;
}

template <class Scalar>
spadix::CustomOp<Scalar> scaled_cube_op() {
  return Cube<Scalar, 0>::op("scaled_cube");
}

template <class Scalar>
spadix::CustomOp<Scalar> pointwise_cube_op() {
  spadix::CustomOp<Scalar> op = Cube<Scalar, 1>::op("pointwise_cube");
  op.is_pointwise = true;
  op.keeps_zeros_of = {0};
  return op;
}
template spadix::CustomOp<double> pointwise_cube_op();

Expr pointwise_cube(const Expr& x, const Expr& s) {
  return holds_float(x) ? pointwise_cube_op<float>()(x, s) : pointwise_cube_op<double>()(x, s);
}
template spadix::CustomOp<double> scaled_cube_op();

Expr scaled_cube(const Expr& x, const Expr& s) {
  return holds_float(x) ? scaled_cube_op<float>()(x, s) : scaled_cube_op<double>()(x, s);
}

Expr solve_by_callbacks(const Expr& a, const Expr& b) {
  return holds_float(a) ? solve_by_callbacks_in<float>(a, b) : solve_by_callbacks_in<double>(a, b);
}

Expr solve_from_guess(const Expr& a, const Expr& b) {
  return solve(a, b, {spadix::Krylov::bicgstab, spadix::Preconditioner::amg}, b / 10);
}

Expr in_checkpoints(const Expr& a, const Expr& v) {
  return two_by_two_steps(a, v, [](auto f) { return spadix::checkpoint(f); });
}

Mat in_checkpoints(const Mat& a, const Mat& v) {
  return two_by_two_steps(a, v, [](auto f) { return f; });
}

}  // namespace test
