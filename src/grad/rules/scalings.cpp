#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/extended.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/scalings.hpp>

namespace spadix::detail {

Value Scaling::applied_to(const Value& x) const {
  const Value wide = widened({by, {}});
  const Term factors =
      x.support ? values_at(wide, x.support) : term::broadcast(wide.term, x.rows(), x.cols());
  return {divides ? term::divide(x.term, factors) : term::multiply(x.term, factors), x.support};
}

std::optional<Scaling> scaling_of(const Term& x) {
  if (!x->is(Code::pointwise)) return std::nullopt;
  const pointwise::Kernel* kernel = &term::rule_of(*x).kernel;
  const bool divides = kernel == &pointwise::divide;
  if (!divides && kernel != &pointwise::multiply) return std::nullopt;
  const Term& a = x->inputs[0];
  const Term& b = x->inputs[1];
  if (b->is(Code::broadcast)) return Scaling{a, b->inputs[0], divides};
  if (a->is(Code::broadcast) && !divides) return Scaling{b, a->inputs[0], false};
  return std::nullopt;
}

Value widened(const Value& x) { return {term::converted(x.term, ScalarType::float64), x.support}; }

double small_bytes(const Options& options) {
  return static_cast<double>(std::min<std::int64_t>(options.max_dense_bytes, 1 << 19));
}

bool is_worth_avoiding(const Setting& setting, const TensorType& x) {
  constexpr double tiny_bytes = 1 << 13;
  const double small = small_bytes(setting.options);
  const double each = TensorType{x.scalar, x.rows, x.cols}.bytes();
  return (x.bytes() > small && each > std::min(small, tiny_bytes)) || setting.refuses(x.bytes());
}

}  // namespace spadix::detail
