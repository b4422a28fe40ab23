#include <spadix/error.hpp>
#include <spadix/grad/passes/lower.hpp>
#include <spadix/grad/rules/sparse_products.hpp>
#include <unordered_map>

namespace spadix::detail {

Lowering::Lowering(Setting& setting, const char* op, const Exprs& expressions)
    : setting_(setting), roots_(formulas_of(expressions)), graph_(oldest_first(roots_)) {
  std::unordered_map<const void*, Offset> leaves;  // a matrix that is used twice counts once
  for (const auto& formula : graph_) {
    if (formula->bytes > 0) {
      Offset& bytes = leaves[formula->data];
      bytes = std::max(bytes, formula->bytes);
    }
    const auto trace = formula->trace.lock();
    if (trace && setting.trace != nullptr && trace.get() != setting.trace) {
      fail(op,
           "the function uses an argument of an enclosing transform, whose derivative would be ",
           "lost in a container: pass an argument as an Expr, to get Exprs back");
    }
  }
  for (const auto& [data, bytes] : leaves) setting.input_bytes += static_cast<double>(bytes);
  values_.reserve(graph_.size());
}

Value Lowering::ordinary(std::size_t k) {
  if (!values_[k].product) return values_[k];
  const auto known = found_.find(k);
  return known != found_.end() ? known->second : found_[k] = with_pattern(values_[k]);
}

std::optional<Lowering::Question> Lowering::advance() {
  for (std::size_t k = values_.size(); k < graph_.size(); ++k) {
    const Formula& formula = *graph_[k];
    if (inputs_.empty()) {
      unsigned takes_deferred = formula.takes_deferred;
      for (std::size_t i = 0; i < formula.inputs.size(); ++i, takes_deferred >>= 1U) {
        const std::size_t input = graph_.input(k, i);
        inputs_.push_back((takes_deferred & 1U) != 0 ? values_[input] : ordinary(input));
      }
      if (formula.asks != Formula::Asks::nothing && !inputs_[0].support)
        return Question{inputs_[0].term, formula.asks, formula.asker};
    }
    values_.push_back(formula.lower(setting_, inputs_));
    inputs_.clear();
  }
  return std::nullopt;
}

void Lowering::answer(const Term& x, const Support& support) {
  inputs_[0].term = x;
  inputs_.push_back({nullptr, support});
}

Terms Lowering::still_needed() const {
  Terms terms;
  const auto note = [&](std::size_t k) {
    if (k >= values_.size()) return;
    if (!values_[k].parts) return terms.push_back(values_[k].term);
    for (const Value& part : *values_[k].parts) terms.push_back(part.term);
  };
  for (std::size_t k = values_.size(); k < graph_.size(); ++k) {
    for (std::size_t i = 0; i < graph_.arity(k); ++i) note(graph_.input(k, i));
  }
  for (const auto& root : roots_) note(graph_.index(root));
  return terms;
}

bool Lowering::has_derivatives() const {
  return std::any_of(graph_.begin(), graph_.end(),
                     [](const auto& x) { return x->differentiated > 0; });
}

Values Lowering::results() {
  Values results;
  results.reserve(roots_.size());
  for (const auto& root : roots_) results.push_back(ordinary(graph_.index(root)));
  return results;
}

}  // namespace spadix::detail
