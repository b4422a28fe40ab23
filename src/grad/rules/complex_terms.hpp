// Complex functions as real terms of one shape, which fuse and restrict like any others. Each takes
// the principal branch, with the side of a cut chosen by the sign of a zero, and has the right
// derivatives of every order on the axes too.
#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail::term {

struct Parts {
  Term re;
  Term im;
};

Parts as_parts(const Term& real);

/// Both have slopes of 0 at 0.
Term abs(const Parts& z);
Term angle(const Parts& z);

Parts divide(const Parts& a, const Parts& b);
Parts square(const Parts& z);
Parts sqrt(const Parts& z);
Parts rsqrt(const Parts& z);
Parts exp(const Parts& z);
Parts expm1(const Parts& z);
Parts log(const Parts& z);
Parts log1p(const Parts& z);
Parts xlogy(const Parts& a, const Parts& b);
Parts pow(const Parts& a, const Parts& b);
Parts sin(const Parts& z);
Parts cos(const Parts& z);
Parts tanh(const Parts& z);
Parts sigmoid(const Parts& z);

}  // namespace spadix::detail::term
