#include <spadix/grad/rules/complex_functions.hpp>
#include <spadix/grad/rules/complex_terms.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix::detail {
namespace {

using term::Parts;

/// A function of one operand ignores the second, and a real result has no imaginary part.
using PartsFunction = Parts (*)(const Parts&, const Parts&);

template <Parts (*function)(const Parts&)>
Parts of_first(const Parts& z, const Parts& /*unused*/) {
  return function(z);
}

template <Term (*function)(const Parts&)>
Parts real_of_first(const Parts& z, const Parts& /*unused*/) {
  return {function(z), nullptr};
}

PartsFunction counterpart_of(pointwise::Opcode code) {
  using pointwise::Opcode;
  constexpr std::pair<Opcode, PartsFunction> all[] = {{Opcode::divide, term::divide},
                                                      {Opcode::pow, term::pow},
                                                      {Opcode::xlogy, term::xlogy},
                                                      {Opcode::abs, real_of_first<term::abs>},
                                                      {Opcode::angle, real_of_first<term::angle>},
                                                      {Opcode::exp, of_first<term::exp>},
                                                      {Opcode::expm1, of_first<term::expm1>},
                                                      {Opcode::log, of_first<term::log>},
                                                      {Opcode::log1p, of_first<term::log1p>},
                                                      {Opcode::sqrt, of_first<term::sqrt>},
                                                      {Opcode::rsqrt, of_first<term::rsqrt>},
                                                      {Opcode::square, of_first<term::square>},
                                                      {Opcode::sin, of_first<term::sin>},
                                                      {Opcode::cos, of_first<term::cos>},
                                                      {Opcode::tanh, of_first<term::tanh>},
                                                      {Opcode::sigmoid, of_first<term::sigmoid>}};
  for (const auto& [own, function] : all) {
    if (own == code) return function;
  }
  return nullptr;
}

/// The function of the operands, whose terms are listed as `terms_of` does.
Parts applied(PartsFunction function, const Values& operands, const Terms& terms) {
  const auto parts_at = [&](const Value& x, std::size_t k) {
    return x.imag ? Parts{terms[k], terms[k + 1]} : term::as_parts(terms[k]);
  };
  const Value& last = operands.back();
  return function(parts_at(operands.front(), 0),
                  parts_at(last, terms.size() - (last.imag ? 2 : 1)));
}

/// Whether each operand is sparse or a constant, and the function is 0 where all are absent. On
/// constants it gives constants.
bool is_zero_where_absent(PartsFunction function, const Values& operands) {
  Terms absent;
  for (const Value& x : operands) {
    for (const Term& own : terms_of({x})) {
      const auto value = x.support || x.product ? 0.0 : term::constant_value(own);
      if (!value) return false;
      absent.push_back(term::constant(*value, own->scalar, 1, 1));
    }
  }
  const Parts y = applied(function, operands, absent);
  return term::constant_value(y.re) == 0.0 && (!y.im || term::constant_value(y.im) == 0.0);
}

}  // namespace

std::shared_ptr<Formula> complex_formula(const term::Rule& rule, const Shape& shape,
                                         const Exprs& operands) {
  const PartsFunction function = counterpart_of(rule.kernel.code);
  if (function == nullptr) return nullptr;
  const auto lower = [&rule, function, shape](const Setting& setting, const Values& in) {
    const Sparsity sparsity{rule.kernel.name, rule.kind, is_zero_where_absent(function, in)};
    const Aligned all = aligned(setting, sparsity, shape, in);
    const Parts y = applied(function, in, all.terms);
    return Value{y.re, all.support, nullptr, all.product, y.im};
  };
  auto formula = make_formula(rule.kernel.name, shape, operands, lower, Linearity::own, 0b11);
  formula->is_complex = &rule.kernel != &pointwise::abs && &rule.kernel != &pointwise::angle;
  return formula;
}

}  // namespace spadix::detail
