#include <spadix/grad/passes/value_numbers.hpp>

namespace spadix::detail {

Form form_of(const Node& x) {
  const Op& op = *x.op;
  const Op::Attributes own = op.attributes();
  return {own[0],
          own[1],
          own[2],
          own[3],
          address_of(&typeid(op)),
          static_cast<std::uint64_t>(x.scalar) | x.outputs.size() << 8U,
          static_cast<std::uint64_t>(x.rows),
          static_cast<std::uint64_t>(x.cols),
          static_cast<std::uint64_t>(x.members)};
}

ValueNumbers::ValueNumbers(const Ordered<Node>& graph) : graph_(graph) {
  std::size_t slots = 4;
  while (slots < 2 * graph.size()) slots *= 2;
  slots_.resize(slots);
  numbers_.reserve(graph.size());
}

void ValueNumbers::add(int scope) {
  const std::size_t k = numbers_.size();
  const Form form = form_of(*graph_[k]);
  auto sum = static_cast<std::uint64_t>(scope);
  const auto mix = [&sum](std::uint64_t word) {
    sum = ((sum << 32U | sum >> 32U) ^ word) * 0x9E3779B97F4A7C15U;
  };
  for (std::size_t i = 0; i < graph_.arity(k); ++i) mix(numbers_[graph_.input(k, i)]);
  for (const std::uint64_t word : form) mix(word);

  const auto hash = static_cast<std::uint32_t>(sum >> 32U);
  for (std::size_t place = hash;; ++place) {
    Slot& slot = slots_[place & (slots_.size() - 1)];
    if (slot.node == AddressIndex::none) slot = {hash, scope, k};
    if (slot.node == k || (slot.hash == hash && slot.scope == scope &&
                           has_same_inputs(slot.node, k) && form_of(*graph_[slot.node]) == form))
      return numbers_.push_back(slot.node);
  }
}

bool ValueNumbers::has_same_inputs(std::size_t a, std::size_t b) const {
  if (graph_.arity(a) != graph_.arity(b)) return false;
  for (std::size_t i = 0; i < graph_.arity(a); ++i) {
    if (numbers_[graph_.input(a, i)] != numbers_[graph_.input(b, i)]) return false;
  }
  return true;
}

}  // namespace spadix::detail
