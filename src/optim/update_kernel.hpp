// Applies an update rule to the values that a gradient touches. A rule provides:
//
//   int states;   // how many of the two it uses
//   void operator()(Scalar& p, Scalar g, Scalar& first, Scalar& second) const;
#pragma once

#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/optim/optimizer.hpp>

namespace spadix::detail {

template <class Scalar, class Rule>
struct UpdateKernel {
  Rule rule;
  Strided<Scalar> parameter;
  Strided<Scalar> first;
  Strided<Scalar> second;
  Strided<const Scalar> gradient;
  const Offset* found;
  const Offset* starts;
  const Offset* source;
  Offset width;

  KOKKOS_FORCEINLINE_FUNCTION void update(Offset i, Offset j, Scalar g) const {
    Scalar p = parameter(i, j);
    Scalar a = Rule::states > 0 ? first(i, j) : 0;
    Scalar b = Rule::states > 1 ? second(i, j) : 0;
    rule(p, g, a, b);
    parameter(i, j) = p;
    if (Rule::states > 0) first(i, j) = a;
    if (Rule::states > 1) second(i, j) = b;
  }

  /// Every value.
  KOKKOS_FUNCTION void operator()(Offset i, Offset j) const { update(i, j, gradient(i, j)); }

  /// The elements of a dense parameter at a sparse gradient's positions.
  KOKKOS_FUNCTION void operator()(Offset entry, Offset i, Offset j) const {
    update(i, j, gradient(0, entry));
  }

  /// Each stored value of a sparse parameter that lies at an entry of the gradient.
  KOKKOS_FUNCTION void operator()(Offset entry) const {
    const Offset canonical = found[entry];
    if (canonical < 0) return;
    const Offset t = canonical / width;
    for (Offset p = starts != nullptr ? starts[t] : t;
         p < (starts != nullptr ? starts[t + 1] : t + 1); ++p) {
      update(0, source != nullptr ? source[p] * width + canonical % width : canonical,
             gradient(0, entry));
    }
  }
};

template <class Scalar, class Rule>
void apply_rule(const Context& ctx, const char* label, const Rule& rule, const Update& u) {
  // A dense step follows the order of the parameter's memory, and a sparse one its gradient's.
  const bool flip = u.at ? u.at.transposed : !u.parameter.has_unit_col_stride();
  const auto oriented = [&](const Array& array) { return flip ? array.transposed() : array; };
  const Array parameter = oriented(u.parameter);
  const UpdateKernel<Scalar, Rule> kernel{
      rule,
      parameter.strided<Scalar>(),
      oriented(u.state[0]).template strided<Scalar>(),
      oriented(u.state[1]).template strided<Scalar>(),
      (u.at ? u.gradient : oriented(u.gradient)).template strided<const Scalar>(),
      u.found ? u.found->source.get() : nullptr,
      u.stored ? u.stored->starts.get() : nullptr,
      u.stored ? u.stored->source.get() : nullptr,
      u.stored ? u.stored->width : 1};
  if (u.found) {
    for_each(ctx, label, u.found->targets, kernel, 16);
  } else if (u.at) {
    for_entries(ctx, label, u.at.structure, kernel);
  } else {
    for_elements(ctx, label, parameter.rows, parameter.cols, kernel);
  }
}

}  // namespace spadix::detail
