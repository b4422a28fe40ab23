#pragma once

#include <spadix/dist/ops.hpp>
#include <spadix/grad/find_root.hpp>

namespace spadix {
namespace detail {

/// A preconditioning matrix, or a function from the unknown to one. It borrows either.
struct AnyNearMatrix {
  AnyNearMatrix(const dist::MatrixExpr& matrix)
      : value([&matrix](const Expr&) { return matrix; }), is_fixed(true) {}
  template <
      class Function,
      std::enable_if_t<std::is_invocable_r_v<dist::MatrixExpr, Function&, const Expr&>, int> = 0>
  AnyNearMatrix(Function&& function)
      : value([&function](const Expr& u) -> dist::MatrixExpr { return function(u); }),
        is_fixed(false) {}

  std::function<dist::MatrixExpr(const Expr&)> value;
  bool is_fixed;
};

Expr spread_root(const ResidualFunction& residual, const Expr& start, const AnyNearMatrix& near,
                 const RootOptions& options, const SolveOptions& linear);

}  // namespace detail

namespace dist {

/// The partitioned u at which residual(u) is 0, as spadix::find_root, for a residual with the ops
/// of this namespace. The Jacobian is never formed: `linear` iterates on its exact products, with a
/// preconditioner for `near`. That is a real square matrix, or a function that gives one for u.
/// Each rank's start has an element, or a row, for each of its rows of that matrix. No derivative
/// flows into either.
template <class = void>
Expr find_root(const detail::AnyResidual& residual, detail::AnyExpr start,
               const detail::AnyNearMatrix& near, const RootOptions& options = {},
               const SolveOptions& linear = {}) {
  return detail::spread_root(residual.value, start.value, near, options, linear);
}

}  // namespace dist
}  // namespace spadix
