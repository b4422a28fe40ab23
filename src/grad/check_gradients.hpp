#pragma once

#include <spadix/grad/transforms.hpp>

namespace spadix {

struct [[nodiscard]] GradientCheck {
  bool passed = true;
  /// One line for each argument and mode, with the derivative, the difference and their error.
  std::string report;
};

namespace detail {
GradientCheck compare_with_differences(const Workspace& workspace,
                                       const std::function<Expr(const Exprs&)>& function,
                                       const Exprs& arguments, double tolerance);
}  // namespace detail

/// A function object that takes arguments as `grad` does, and compares the function's reverse,
/// forward and second derivatives with central differences, along a few fixed pseudo-random
/// directions for each argument. The result may have any shape, and the arguments are not changed.
///
/// `tolerance` bounds the relative error; 0 stands for 1e-6 in double and 1e-2 in float. The check
/// fails, rightly, at a kink or a tie and through `stop_gradient`. Fences.
template <class Exec, class Function>
auto check_gradients(const Exec& exec, Function function, double tolerance = 0,
                     const Options& options = {}) {
  const detail::Context ctx = detail::make_context(exec);
  if (ctx.peers() != nullptr) {
    detail::fail("check_gradients", "it runs on one rank: give it an instance, not a communicator");
  }
  const detail::Workspace workspace(ctx, options);
  return [workspace, function, tolerance](const auto&... arguments) {
    Function own = function;
    const detail::Trace trace(arguments...);
    const auto flat = [&](const detail::Exprs& x) -> Expr {
      return trace.template call<std::decay_t<decltype(arguments)>...>(own, x);
    };
    return detail::compare_with_differences(workspace, flat, trace.arguments, tolerance);
  };
}

}  // namespace spadix
