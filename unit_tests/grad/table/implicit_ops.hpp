// The table's rows for the implicit functions: each for the library, and for the oracle.
#pragma once

#include <spadix/grad/logdet.hpp>

#include "support/check.hpp"

namespace test {

Mat logdet(const Mat& a);

/// With a damping of 2.
Expr damped_fit(const Expr& a, const Expr& b);
Mat damped_fit(const Mat& a, const Mat& b);

/// Without damping, for a square `a` of full rank: on a above its transpose, and on a beside it.
Expr tall_fit(const Expr& a, const Expr& b);
Mat tall_fit(const Mat& a, const Mat& b);
Expr wide_fit(const Expr& a, const Expr& b);
Mat wide_fit(const Mat& a, const Mat& b);

/// A multiple of w v^2 for the lowest pair of a + a^T, whose first diagonal element is lowered to
/// set that apart. A pencil has a diagonal mass of 1 + m^2.
Expr lowest_mode(const Expr& a);
Mat lowest_mode(const Mat& a);
Expr lowest_mode(const Expr& a, const Expr& m);
Mat lowest_mode(const Mat& a, const Mat& m);

/// The root of a u + u^3 = b.
Expr cubic_root(const Expr& a, const Expr& b);
Mat cubic_root(const Mat& a, const Mat& b);

/// The Jacobian of a sin(u) at v, and the Hessian of u . a sin(u) there.
Expr jacobian_of_sines(const Expr& a, const Expr& v);
Mat jacobian_of_sines(const Mat& a, const Mat& v);
Expr hessian_of_sines(const Expr& a, const Expr& v);
Mat hessian_of_sines(const Mat& a, const Mat& v);

}  // namespace test
