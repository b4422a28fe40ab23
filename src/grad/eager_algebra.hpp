// The eager forms of the parts of complex numbers, of changes of shape and of small matrices'
// algebra. eager.hpp has the rules that they share. Each argument needs a conversion, so an
// application's own function of the same name is preferred.
#pragma once

#include <spadix/grad/expr_ops.hpp>
#include <spadix/grad/factorize.hpp>
#include <spadix/grad/trace/eager_calls.hpp>

namespace spadix {

template <class = void>
void make_complex(const detail::AnyInstance& exec, detail::AnyExpr re, detail::AnyExpr im,
                  const detail::AnyOutput& y) {
  detail::write_result(exec.ctx, "make_complex", detail::complex_expr(re.value, im.value), y);
}
template <class = void>
void make_complex_adjoint(const detail::AnyInstance& exec, detail::AnyExpr re, detail::AnyExpr im,
                          detail::AnyExpr dy, const detail::AnyOutput& dre,
                          const detail::AnyOutput& dim) {
  detail::write_cotangents(exec.ctx, "make_complex_adjoint",
                           detail::complex_expr(re.value, im.value), {re.value, im.value}, dy.value,
                           {dre, dim});
}
/// For one part that is a matrix, and one that is a number.
template <class = void>
void make_complex_adjoint(const detail::AnyInstance& exec, detail::AnyExpr re, detail::AnyExpr im,
                          detail::AnyExpr dy, const detail::AnyOutput& cotangent) {
  detail::write_cotangents(exec.ctx, "make_complex_adjoint",
                           detail::complex_expr(re.value, im.value), {re.value, im.value}, dy.value,
                           {cotangent});
}

template <class = void>
void real(const detail::AnyInstance& exec, detail::AnyExpr z, const detail::AnyOutput& y) {
  detail::write_result(exec.ctx, "real", detail::real_expr(z.value), y);
}
template <class = void>
void real_adjoint(const detail::AnyInstance& exec, detail::AnyExpr z, detail::AnyExpr dy,
                  const detail::AnyOutput& dz) {
  detail::write_cotangents(exec.ctx, "real_adjoint", detail::real_expr(z.value), {z.value},
                           dy.value, {dz});
}

template <class = void>
void imag(const detail::AnyInstance& exec, detail::AnyExpr z, const detail::AnyOutput& y) {
  detail::write_result(exec.ctx, "imag", detail::imag_expr(z.value), y);
}
template <class = void>
void imag_adjoint(const detail::AnyInstance& exec, detail::AnyExpr z, detail::AnyExpr dy,
                  const detail::AnyOutput& dz) {
  detail::write_cotangents(exec.ctx, "imag_adjoint", detail::imag_expr(z.value), {z.value},
                           dy.value, {dz});
}

template <class = void>
void conj(const detail::AnyInstance& exec, detail::AnyExpr z, const detail::AnyOutput& y) {
  detail::write_result(exec.ctx, "conj", detail::conj_expr(z.value), y);
}
template <class = void>
void conj_adjoint(const detail::AnyInstance& exec, detail::AnyExpr z, detail::AnyExpr dy,
                  const detail::AnyOutput& dz) {
  detail::write_cotangents(exec.ctx, "conj_adjoint", detail::conj_expr(z.value), {z.value},
                           dy.value, {dz});
}

template <class = void>
void angle(const detail::AnyInstance& exec, detail::AnyExpr z, const detail::AnyOutput& y) {
  detail::write_result(exec.ctx, "angle", detail::angle_expr(z.value), y);
}
template <class = void>
void angle_adjoint(const detail::AnyInstance& exec, detail::AnyExpr z, detail::AnyExpr dy,
                   const detail::AnyOutput& dz) {
  detail::write_cotangents(exec.ctx, "angle_adjoint", detail::angle_expr(z.value), {z.value},
                           dy.value, {dz});
}

template <class = void>
void reshape(const detail::AnyInstance& exec, detail::AnyExpr a, const detail::AnyIndices& extents,
             const detail::AnyOutput& y) {
  detail::write_result(exec.ctx, "reshape", detail::reshape_expr(a.value, extents.value), y);
}
template <class = void>
void reshape_adjoint(const detail::AnyInstance& exec, detail::AnyExpr a,
                     const detail::AnyIndices& extents, detail::AnyExpr dy,
                     const detail::AnyOutput& da) {
  detail::write_cotangents(exec.ctx, "reshape_adjoint",
                           detail::reshape_expr(a.value, extents.value), {a.value}, dy.value, {da});
}

template <class = void>
void permute(const detail::AnyInstance& exec, detail::AnyExpr a, const detail::AnyIndices& axes,
             const detail::AnyOutput& y) {
  detail::write_result(exec.ctx, "permute", detail::permute_expr(a.value, axes.value), y);
}
template <class = void>
void permute_adjoint(const detail::AnyInstance& exec, detail::AnyExpr a,
                     const detail::AnyIndices& axes, detail::AnyExpr dy,
                     const detail::AnyOutput& da) {
  detail::write_cotangents(exec.ctx, "permute_adjoint", detail::permute_expr(a.value, axes.value),
                           {a.value}, dy.value, {da});
}

template <class = void>
void det(const detail::AnyInstance& exec, detail::AnyExpr a, const detail::AnyOutput& y) {
  detail::write_result(exec.ctx, "det", detail::det_expr(a.value), y);
}
template <class = void>
void det_adjoint(const detail::AnyInstance& exec, detail::AnyExpr a, detail::AnyExpr dy,
                 const detail::AnyOutput& da) {
  detail::write_cotangents(exec.ctx, "det_adjoint", detail::det_expr(a.value), {a.value}, dy.value,
                           {da});
}

template <class = void>
void inv(const detail::AnyInstance& exec, detail::AnyExpr a, const detail::AnyOutput& y) {
  detail::write_result(exec.ctx, "inv", detail::inv_expr(a.value), y);
}
template <class = void>
void inv_adjoint(const detail::AnyInstance& exec, detail::AnyExpr a, detail::AnyExpr dy,
                 const detail::AnyOutput& da) {
  detail::write_cotangents(exec.ctx, "inv_adjoint", detail::inv_expr(a.value), {a.value}, dy.value,
                           {da});
}

}  // namespace spadix
