// Products of real or complex matrices as terms, for rules that are written once for both. A dense
// complex matrix is one term, in which each row of real parts is followed by one of imaginary
// parts.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail::term {

struct Field {
  bool is_complex;

  Term product(const Term& a, const Term& b) const;
  /// a^H b
  Term inner(const Term& a, const Term& b) const;
  /// The same with the magnitudes of all its terms, given those of `b`.
  Term inner_size(const Term& a, const Term& b_size) const;
  /// a^H
  Term adjoint(const Term& a) const;
  /// (a + a^H) / 2 and (a - a^H) / 2
  Term hermitian(const Term& a) const;
  Term skew(const Term& a) const;

  /// (S + S^H) x / 2 for a sparse S.
  Term hermitian_product(const Value& s, const Term& x) const;
  /// Its adjoint for S: one part of (u v^H + v u^H) / 2 at a support.
  Term hermitian_outer(const Support& support, const Term& u, const Term& v, int part) const;
};

}  // namespace spadix::detail::term
