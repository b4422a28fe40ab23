// The untyped half of transforms.hpp: from an expression to the program that a call runs.
#pragma once

#include <spadix/grad/expr.hpp>
#include <spadix/grad/program.hpp>

namespace spadix::detail {

/// The type in which the caller wants a value.
struct Wanted {
  Format format = Format::dense;
  std::optional<int> rank;         // none: the expression's own
  std::optional<ScalarType> type;  // none: a host number, which converts from either
  bool may_densify = true;
};

/// The program's first output holds the value: its elements, or its values on the support.
struct Evaluation {
  Program program;
  Shape shape;
  Support support;
};

Evaluation plan_evaluation(const Context& ctx, const Options& options, const char* op,
                           const Expr& x, const Wanted& wanted);

/// The outputs are the loss, if `with_value`, then each argument's gradient.
Program plan_gradient(const Context& ctx, const Options& options, const char* op, const Expr& loss,
                      const std::vector<Expr>& arguments, bool with_value);

/// A vjp between its forward and its backward run.
class Tape {
 public:
  Tape(const Context& ctx, const Options& options, const Expr& result,
       const std::vector<Expr>& arguments, const Wanted& wanted);

  /// Its outputs after the value are what the backward run reads.
  const Evaluation& forward() const { return *forward_; }

  /// Keeps the forward run's outputs, and lets go of the forward graph and so of the inputs.
  void keep(const Arrays& outputs);

  /// The outputs are each argument's cotangent.
  Program plan_backward(const Expr& cotangent) const;

 private:
  Setting setting_;
  Shape shape_;
  Support support_;
  std::optional<Evaluation> forward_;
  Term seed_;
  Terms saved_;
  Terms gradients_;
};

}  // namespace spadix::detail
