// Running expressions, and differentiating functions that build them.
//
// A function takes one Expr for each argument and returns an Expr; what it captures is constant. It
// runs again on every call. An argument is a Csr, a Coo, a Hybrid, a view, a float or a double, and
// its gradient has the same format, pattern and order of entries.
//
// A function object owns pools, which its copies and pullbacks share, so a steady loop allocates
// nothing. One thread at a time may use it, and like a view it must go before Kokkos::finalize.
// Returning a host number fences the instance, as does the first use of a pattern.
#pragma once

#include <spadix/grad/workspace.hpp>

namespace spadix {
namespace detail {

template <class Function, bool with_value>
class GradientFunction {
 public:
  GradientFunction(Workspace workspace, Function function)
      : workspace_(std::move(workspace)), function_(std::move(function)) {}

  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    const Region region(with_value ? "spadix::value_and_grad::call" : "spadix::grad::call");
    Trace trace(function_, arguments...);
    const Program program = plan_gradient(workspace_.ctx(), workspace_.options(),
                                          with_value ? "value_and_grad" : "grad", trace.result,
                                          trace.arguments, with_value);
    if constexpr (with_value) {
      trace.blueprints.insert(trace.blueprints.begin(), Blueprint{});
      return workspace_.results<Gradients<ScalarOf<Arguments...>, Arguments...>>(program,
                                                                                 trace.blueprints);
    } else {
      return workspace_.results<Gradients<Arguments...>>(program, trace.blueprints);
    }
  }

 private:
  Workspace workspace_;
  mutable Function function_;
};

template <class Tuple>
class Pullback {
 public:
  Pullback(Workspace workspace, Tape tape, std::vector<Blueprint> blueprints)
      : workspace_(std::move(workspace)),
        tape_(std::move(tape)),
        blueprints_(std::move(blueprints)) {}

  Tuple operator()(const Expr& cotangent) const {
    const Region region("spadix::pullback::call");
    return workspace_.results<Tuple>(tape_.plan_backward(cotangent), blueprints_);
  }

 private:
  Workspace workspace_;
  Tape tape_;
  std::vector<Blueprint> blueprints_;
};

template <class Named, class MemorySpace, class Function>
class VjpFunction {
 public:
  VjpFunction(Workspace workspace, Function function)
      : workspace_(std::move(workspace)), function_(std::move(function)) {}

  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    using Result = std::conditional_t<std::is_void_v<Named>,
                                      Dense<ScalarOf<Arguments...>, MemorySpace>, Named>;
    const Region region("spadix::vjp::call");
    const Trace trace(function_, arguments...);
    Wanted wanted = wanted_as<Result>();
    wanted.may_densify = !std::is_void_v<Named>;
    Tape tape(workspace_.ctx(), workspace_.options(), trace.result, trace.arguments, wanted);
    Arrays outputs;
    const auto result = workspace_.value<Result>(tape.forward(), outputs);
    tape.keep(outputs);
    return std::tuple(
        result, Pullback<Gradients<Arguments...>>(workspace_, std::move(tape), trace.blueprints));
  }

 private:
  Workspace workspace_;
  mutable Function function_;
};

}  // namespace detail

/// The value of `x` as a float, a double, a view, a Csr, a Coo or a Hybrid, in memory of its own.
/// As a matrix, a vector is one column. Throws Error if the type does not suit the expression, or
/// the guard refuses a dense array.
template <class Result, class Exec>
Result evaluate(const Exec& exec, const Expr& x, const Options& options = {}) {
  const detail::Region region("spadix::evaluate::call");
  const detail::Workspace workspace(detail::make_context(exec), options);
  detail::Arrays outputs;
  return workspace.value<Result>(
      detail::plan_evaluation(workspace.ctx(), options, "evaluate", x, detail::wanted_as<Result>()),
      outputs);
}

/// For a function with a scalar result: a function object that returns a tuple of the value, as a
/// host number, and one gradient for each argument.
template <class Exec, class Function>
auto value_and_grad(const Exec& exec, Function function, const Options& options = {}) {
  return detail::GradientFunction<Function, true>({detail::make_context(exec), options},
                                                  std::move(function));
}

/// The same with a tuple of the gradients alone. What only the value needs is not computed.
template <class Exec, class Function>
auto grad(const Exec& exec, Function function, const Options& options = {}) {
  return detail::GradientFunction<Function, false>({detail::make_context(exec), options},
                                                   std::move(function));
}

/// For a function with any result: a function object that returns the value and a pullback. The
/// pullback takes a cotangent of the value's shape, in any format, and returns a tuple of the
/// arguments' cotangents; it may be called any number of times. It keeps copies of the inputs that
/// it reads, unless Options::lend_inputs is set.
///
/// The value is a Dense unless `Result` names another type, as for `evaluate`. A sparse value needs
/// its type named.
template <class Result = void, class Exec, class Function>
auto vjp(const Exec& exec, Function function, const Options& options = {}) {
  return detail::VjpFunction<Result, typename Exec::memory_space, Function>(
      {detail::make_context(exec), options}, std::move(function));
}

/// Lists the kernels that a call would run, with their formats and bytes, and marks those that the
/// guard would refuse. Given an expression, it returns the text for `evaluate`. Given a function,
/// it returns a function object that returns the text for `value_and_grad` on its arguments.
template <class Exec, class Subject>
auto explain(const Exec& exec, Subject subject, const Options& options = {}) {
  const detail::Context ctx = detail::make_context(exec);
  if constexpr (std::is_convertible_v<Subject, Expr>) {
    const detail::Wanted as_it_is{detail::Format::coo, std::nullopt, std::nullopt};
    return detail::plan_evaluation(ctx, options, "explain", subject, as_it_is).program.explain();
  } else {
    return [ctx, options, subject](const auto&... arguments) {
      Subject function = subject;
      const detail::Trace trace(function, arguments...);
      return detail::plan_gradient(ctx, options, "explain", trace.result, trace.arguments, true)
          .explain();
    };
  }
}

}  // namespace spadix
