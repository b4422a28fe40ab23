// Testing an expression is one line: check(FUNCTION(x[0] * x[1]), {a, b}).
#pragma once

#include <functional>
#include <spadix/grad/options.hpp>

#include "environment.hpp"
#include "oracle_structure.hpp"

namespace test {

using spadix::Expr;
using Exprs = std::vector<Expr>;

struct Function {
  template <class Generic>
  Function(std::string its_text, const Generic& generic)
      : text(std::move(its_text)), on_exprs(generic), on_oracle(generic) {}

  std::string text;
  std::function<Expr(const Exprs&)> on_exprs;
  std::function<Mat(const std::vector<Mat>&)> on_oracle;
};

enum class Mode { value, reverse, forward, second_order };
inline const std::vector<Mode> all_modes{Mode::value, Mode::reverse, Mode::forward,
                                         Mode::second_order};

/// In float and double, with the rewrites on and off. The value, in every format, and its pattern
/// must match the oracle's, and each derivative the oracle's finite differences.
/// Returns how many numbers it compared.
std::size_t check(const Function& function, const std::vector<Sample>& arguments,
                  const std::vector<Mode>& modes = all_modes, spadix::Options options = {});

/// The gradient of <f, weights> for one argument's stored values, by central differences.
std::vector<double> finite_differences(const std::function<Mat(const Sample&)>& f, Sample argument,
                                       const Mat& weights);

Expr expr_of(const Sample& sample);

/// The stored entries of an expression in double, or its nonzeros if it is dense.
Sample entries_of(const Expr& x);

/// All the elements of an expression in double, by rows.
std::vector<double> evaluated(const Expr& x);

/// The stored values of each argument's cotangent.
std::vector<std::vector<double>> pulled_back(const std::function<Expr(const Exprs&)>& function,
                                             const Exprs& arguments, const Expr& cotangent);

}  // namespace test

#define FUNCTION(...) test::Function(#__VA_ARGS__, [](const auto& x) { return __VA_ARGS__; })
