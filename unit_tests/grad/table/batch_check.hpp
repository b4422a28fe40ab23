// Checks a function of dense tensors of rank 0 to 3 against an oracle on lists of their elements.
#pragma once

#include "support/check.hpp"

namespace test {

/// The last index runs fastest.
struct Tensor {
  std::vector<std::int64_t> shape;
  std::vector<double> elements;
  Form layout = Form::right;  // or left, or strided
};
using Tensors = std::vector<Tensor>;

Tensor random_tensor(Generator& random, const std::vector<std::int64_t>& shape);

/// Over a view of its layout. A strided one has NaN in its gaps.
Expr tensor_expr(const Tensor& x, bool in_float = false);
std::vector<double> tensor_elements(const Expr& x, const spadix::Options& options = {});
/// Indices of rank 2 or 3, in a view whose first index runs fastest.
spadix::detail::IndexView indices_in_shape(const std::vector<int>& items,
                                           const std::vector<std::int64_t>& shape);

using TensorFunction = std::function<Expr(const Exprs&)>;
using TensorOracle = std::function<std::vector<double>(const Tensors&)>;

/// With the rewrites on and off: the value must be the oracle's, and the reverse, forward and
/// second derivatives along random directions its finite differences. Returns the count of
/// elements.
std::size_t check_tensors(const TensorFunction& function, const TensorOracle& oracle,
                          const Tensors& arguments, bool in_float = false,
                          spadix::Options options = {});

}  // namespace test
