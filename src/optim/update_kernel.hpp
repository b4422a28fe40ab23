// Applies an update rule to the values that a gradient touches. A rule provides:
//
//   int states;   // how many of the two it uses
//   void operator()(Scalar& p, Scalar g, Scalar& first, Scalar& second) const;
#pragma once

#include <spadix/backends/primitives/listed_rows.hpp>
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

/// A CPU's step on whole rows without gaps. Memory is all that it waits for, so it asks ahead.
template <class Scalar, class Rule>
void update_listed_rows(const Context& ctx, const char* label,
                        const UpdateKernel<Scalar, Rule>& kernel, const Structure& at) {
  const Index* list = at.row_list->row_indices.get();
  const Offset rows = at.row_list->nnz;
  const Offset cols = at.cols;
  for_row_pieces(ctx, label, rows, cols, 8, false, [&](Offset k, Offset begin, Offset end) {
    UpdateKernel<Scalar, Rule> local = kernel;
    local.parameter.col_stride = local.first.col_stride = local.second.col_stride = 1;
    local.gradient.col_stride = 1;
    if (k + listed_ahead < rows) {
      const Offset later = list[k + listed_ahead];
      prefetch_listed(&local.parameter(later, begin), end - begin);
      if (Rule::states > 0) prefetch_listed(&local.first(later, begin), end - begin);
      if (Rule::states > 1) prefetch_listed(&local.second(later, begin), end - begin);
    }
    const Offset i = list[k];
    for (Offset j = begin; j < end; ++j) local(k * cols + j, i, j);
  });
}

template <class Scalar, class Rule>
void apply_rule(const Context& ctx, const char* label, const Rule& rule, const Update& u) {
  // A dense step follows the order of the parameter's memory, and a sparse one its gradient's.
  const bool flip = u.at ? u.at.transposed : !u.found && !u.parameter.has_unit_col_stride();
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
  } else if (u.at && u.at.is_whole_rows() && ctx.schedule() == Schedule::tiles &&
             parameter.col_stride == 1 && u.gradient.col_stride == 1 && parameter.rows > 1) {
    update_listed_rows(ctx, label, kernel, *u.at.structure);
  } else if (u.at) {
    for_entries(ctx, label, u.at.structure, kernel);
  } else {
    for_elements(ctx, label, parameter.rows, parameter.cols, kernel);
  }
}

}  // namespace spadix::detail
