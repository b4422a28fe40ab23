#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/row_softmax.hpp>
#include <spadix/grad/rules/sums.hpp>
#include <spadix/ops/pointwise/row_softmax.hpp>

namespace spadix::detail::term {

void RowSoftmax::run(const Context& ctx, const Arrays& in, const Array& out) const {
  detail::row_softmax(ctx, support(), in[0], out);
}

Term RowSoftmax::adjoint(const Term& self, const Term& g, std::size_t /*input*/) const {
  return make_term<RowSoftmaxAdjoint>({g, self}, 1, self->cols, support());
}

void RowSoftmax::tell_reach(const Node& /*self*/, std::size_t /*input*/, Reach& reach) const {
  reach.via({Link::to_rows(support()), Link::to_rows(support()).inverse()});
}

void RowSoftmaxAdjoint::tell_reach(const Node& /*self*/, std::size_t /*input*/,
                                   Reach& reach) const {
  reach.via({Link::to_rows(support()), Link::to_rows(support()).inverse()});
}

void RowSoftmaxAdjoint::run(const Context& ctx, const Arrays& in, const Array& out) const {
  row_softmax_adjoint(ctx, support(), in[0], in[1], out);
}

// The kernel's steps are d = g p, once = d - sum(d) p and twice = once - sum(once) p. These are
// theirs in reverse, so tangents keep the accuracy that the second step brings.
Term RowSoftmaxAdjoint::adjoint(const Term& self, const Term& h, std::size_t input) const {
  const Term& g = self->inputs[0];
  const Term& p = self->inputs[1];
  const auto row_sums = [&](const Term& values) {
    constexpr Axes along_rows{false, true};
    const Value x{values, support()};
    return spread(x, sums_of(x, along_rows), along_rows);
  };
  const Term of_once = subtract(h, row_sums(times_if_both(h, p)));
  const Term of_d = subtract(of_once, row_sums(times_if_both(of_once, p)));
  if (input == 0) return times_if_both(of_d, p);

  const Term d = times_if_both(g, p);
  const Term first = row_sums(d);
  const Term second = row_sums(subtract(d, times_if_both(first, p)));
  return subtract(times_if_both(of_d, g),
                  add(times_if_both(h, second), times_if_both(of_once, first)));
}

}  // namespace spadix::detail::term
