// For `simplify`: a node's sums, without the node. Each rule takes one step, and asks for the sums
// of the node's inputs that it needs.
//
// Expanding a sum, as sum(U V - T) into sum(U) sum(V) - sum(T), makes large terms that may cancel.
// So it is done only where it avoids a large array, and then in extended precision.
#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>
#include <unordered_map>

namespace spadix::detail {

class Summations {
 public:
  /// With `keeps_derivatives`, an expanded sum is a surrogate for the same in plain precision.
  Summations(const Setting& setting, bool keeps_derivatives);

  /// A replacement for `sum`, a node of Code::sum, or null if it needs its input whole.
  Term without_whole(const Term& sum, bool input_is_needed_anyway);

  /// A quick test, which may say no of one that does.
  bool always_needs_whole(const Term& sum) const;

 private:
  bool is_small(const Term& x) const;
  /// Whether `x` is larger than what it is made from, and its sums can be had from those.
  bool is_factored(const Term& x);
  Term step(const Term& x, Axes axes, bool extended);
  Term pointwise_step(const Term& x, Axes axes, bool extended);

  const Setting& setting_;
  bool keeps_derivatives_;
  std::unordered_map<Term, bool> factored_;
};

}  // namespace spadix::detail
