// Leaves, and the ops that only rearrange elements.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail::term {

/// The base of the ops that pass their input on.
struct Identity : ViewOp {
  using ViewOp::ViewOp;
  const char* name() const override { return "identity"; }
  Array view(const Node&, const Arrays& in) const override { return in[0]; }
  Term adjoint(const Term&, const Term& g, std::size_t) const override { return g; }
  void tell_reach(const Node& self, std::size_t input, Reach& reach) const override;
};

Term input(const Array& array);
/// `value` everywhere. Unlike a variable, it may be folded into other constants.
Term constant(double value, ScalarType scalar, Offset rows, Offset cols);
Term variable(double value, ScalarType scalar);
/// A leaf that stands for something that is substituted later.
Term hole(const TensorType& type);

Term transpose(const Term& x);
/// Repeats each axis of extent 1.
Term broadcast(const Term& x, Offset rows, Offset cols);
/// The elements of each member, by rows, in another shape. In reshapes.cpp.
Term reshape(const Term& x, Offset rows, Offset cols);
/// The columns [first, first + count). In columns.cpp.
Term slice(const Term& x, Offset first, Offset count);
Offset first_column_of(const Node& slice);
/// `x` without a derivative.
Term stop_gradient(const Term& x);
/// `value`, with the derivative of `model`. They are equal but for rounding, and `model` is
/// computed only as far as a derivative reads it.
Term surrogate(const Term& value, const Term& model);
/// `x` in memory of its own.
Term copy(const Term& x);

/// Whether `x` is an input, a variable or a hole.
bool is_source(const Term& x);
bool is_variable(const Term& x);

std::optional<double> constant_value(const Term& x);
/// The same, but also of a variable. A kernel can take either as an argument, and read no memory.
std::optional<double> number_value(const Term& x);
/// `x` before it was broadcast.
const Term& unbroadcast(const Term& x);

}  // namespace spadix::detail::term
