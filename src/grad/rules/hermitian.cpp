#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/hermitian.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pairs.hpp>
#include <spadix/grad/rules/products.hpp>

namespace spadix::detail::term {
namespace {

Term multiplied_by_i(const Term& a) {
  return paired_rows(scale(unpaired_rows(a, 1), -1), unpaired_rows(a, 0));
}

/// The transpose of the real form, which is the real form of a^H.
Term real_form_of_adjoint(const Term& a) {
  return paired_rows(transpose(a), transpose(multiplied_by_i(a)));
}

Term side_by_side(const Term& a) { return reshape(a, a->rows / 2, 2 * a->cols); }

Term half_sum(const Term& a, const Term& b) { return scale(add(a, b), 0.5); }
Term half_difference(const Term& a, const Term& b) { return scale(subtract(a, b), 0.5); }

}  // namespace

Term Field::product(const Term& a, const Term& b) const {
  return gemm(is_complex ? transpose(real_form_of_adjoint(a)) : a, b);
}

Term Field::inner(const Term& a, const Term& b) const {
  return gemm(is_complex ? real_form_of_adjoint(a) : transpose(a), b);
}

Term Field::inner_size(const Term& a, const Term& b_size) const {
  return gemm(is_complex ? abs(real_form_of_adjoint(a)) : transpose(abs(a)), b_size);
}

Term Field::adjoint(const Term& a) const {
  if (!is_complex) return transpose(a);
  return paired_rows(transpose(unpaired_rows(a, 0)), scale(transpose(unpaired_rows(a, 1)), -1));
}

Term Field::hermitian(const Term& a) const { return half_sum(a, adjoint(a)); }
Term Field::skew(const Term& a) const { return half_difference(a, adjoint(a)); }

Term Field::hermitian_product(const Value& s, const Term& x) const {
  const Support flipped = s.support.flipped();
  if (!is_complex) return half_sum(spmm(s.support, s.term, x), spmm(flipped, s.term, x));
  const Term wide = side_by_side(x);
  const Term turned = side_by_side(multiplied_by_i(x));
  const Term re = half_sum(spmm(s.support, s.term, wide), spmm(flipped, s.term, wide));
  const Term im = half_difference(spmm(s.support, s.imag, turned), spmm(flipped, s.imag, turned));
  return reshape(add(re, im), x->rows, x->cols);
}

Term Field::hermitian_outer(const Support& support, const Term& u, const Term& v, int part) const {
  // Mirrored entries get the same two sums, so they agree to the last bit.
  const Term left = is_complex ? side_by_side(u) : u;
  const Term right = is_complex ? side_by_side(part == 0 ? v : multiplied_by_i(v)) : v;
  const Term first = sddmm(support, left, right);
  const Term second = sddmm(support, right, left);
  return part == 0 ? half_sum(first, second) : half_difference(first, second);
}

}  // namespace spadix::detail::term
