// The sum of the squares of E = L R^T + S, for thin L and R and a sparse S, without E:
//
//   |E|^2 = <L^T L, R^T R> + 2 <L, S R> + |S|^2,   E R = L (R^T R) + S R.
//
// Where S nearly cancels the product so do these terms, and they are summed in extended precision.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

/// All in double.
struct LowRankAndSparse {
  Term left;
  Term right;
  Value sparse;  // has no support if there is none
};

/// |E|^2 or |E|, rounded to `scalar`.
Term squares_by_gram(const LowRankAndSparse& e, bool as_norm, ScalarType scalar);

}  // namespace spadix::detail
