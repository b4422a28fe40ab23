#include <spadix/grad/passes/uses.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/members.hpp>
#include <spadix/grad/rules/norms.hpp>

namespace spadix::detail {
namespace {

constexpr unsigned in_sums = Uses::in_total | Uses::by_lines;

unsigned use_by_pointwise(const Term& x, unsigned own) {
  if (scaling_of(x)) return own;
  if (term::rule_of(*x).kind == term::Kind::additive)
    return (own & Uses::as_factor) != 0 ? own | Uses::whole : own;
  const unsigned in_part = own & Uses::in_part;
  if (own == in_part) return in_part;
  return in_part |
         (own - in_part == Uses::in_total && squared_operand(x) ? Uses::squared : Uses::whole);
}

/// How `x`, which has the uses `own`, reads an input.
unsigned use_by(const Term& x, unsigned own, std::size_t input) {
  switch (x->op->code) {
    case Code::restriction:
    case Code::slice:
      return Uses::in_part;
    case Code::sum:
      return term::is_one_number(x) ? Uses::in_total : Uses::by_lines;
    case Code::transpose:
    case Code::stop_gradient:
    case Code::cast:
    case Code::repeat:
      return own;
    case Code::member_sum:
      return (own & Uses::as_factor) != 0 ? own | Uses::whole : own;
    case Code::regroup:
      return own == Uses::squared ? own : Uses::whole;
    case Code::pointwise:
      return use_by_pointwise(x, own);
    case Code::gemm:
      return (own & ~in_sums) == 0 ? own : Uses::as_factor;
    case Code::spmm:
      return input == 0 ? Uses::whole : own == Uses::in_total ? own : Uses::as_factor;
    default:
      if (!operand_of_norm(x)) return Uses::whole;
      return x->inputs[input] == operand_of_norm(x) ? Uses::squared : 0U;
  }
}

}  // namespace

Uses::Uses(const Terms& roots, double small_bytes)
    : graph_(roots, [](const Node& x) { return !x.contains(product_codes); }) {
  const auto is_large = [&](const Term& x) { return is_product(x) && x->bytes() > small_bytes; };
  if (std::none_of(graph_.begin(), graph_.end(), is_large)) return;
  uses_.resize(graph_.size());
  readers_.resize(graph_.size());
  for (const Term& root : roots) uses_[graph_.index(root)] = whole;
  for (std::size_t k = graph_.size(); k-- > 0;) {
    for (std::size_t i = 0; uses_[k] != 0 && i < graph_.arity(k); ++i) {
      uses_[graph_.input(k, i)] |= use_by(graph_[k], uses_[k], i);
      ++readers_[graph_.input(k, i)];
    }
  }
}

Term squared_operand(const Term& x) {
  if (!x->is(Code::pointwise)) return nullptr;
  const pointwise::Kernel* kernel = &term::rule_of(*x).kernel;
  const Terms& in = x->inputs;
  const bool squares = kernel == &pointwise::square ||
                       (kernel == &pointwise::multiply && in[0] == in[1]) ||
                       (kernel == &pointwise::pow && term::constant_value(in[1]) == 2.0);
  return squares ? in[0] : nullptr;
}

}  // namespace spadix::detail
