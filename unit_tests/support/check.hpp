// Testing an expression is one line: check(FUNCTION(x[0] * x[1]), {a, b}).
#pragma once

#include <functional>
#include <spadix/grad/expr.hpp>

#include "environment.hpp"
#include "sample.hpp"

namespace test {

using spadix::Expr;

struct Function {
  template <class Generic>
  Function(std::string its_text, const Generic& generic)
      : text(std::move(its_text)), on_exprs(generic), on_oracle(generic) {}

  std::string text;
  std::function<Expr(const std::vector<Expr>&)> on_exprs;
  std::function<Mat(const std::vector<Mat>&)> on_oracle;
};

/// In float and double, with the rewrites on and off: the value must match the oracle's, and the
/// gradient for each argument, by `vjp` and by `value_and_grad`, its finite differences.
void check(const Function& function, const std::vector<Sample>& arguments);

/// The gradient of <f, weights> for one argument's stored values, by central differences.
std::vector<double> finite_differences(const std::function<Mat(const Sample&)>& f, Sample argument,
                                       const Mat& weights);

Expr expr_of(const Sample& sample);

/// The stored entries of an expression in double, or its nonzeros if it is dense.
Sample entries_of(const Expr& x);

}  // namespace test

#define FUNCTION(expression) test::Function(#expression, [](const auto& x) { return expression; })
