// The update rules, whose formulas are in optimizers.hpp.
#include <cmath>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/optim/optimizers.hpp>
#include <spadix/optim/update_kernel.hpp>

namespace spadix::detail {
namespace {

/// With epsilon at 0, a value that has seen no gradient stays where it is.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T ratio(T a, T b) {
  return a == 0 ? T(0) : a / b;
}

/// Without decay, an infinite value leaves its gradient alone.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T decayed(T g, T decay, T p) {
  return decay == 0 ? g : g + decay * p;
}

template <class T, int state_count>
struct SgdRule {
  static constexpr int states = state_count;
  T rate, momentum, decay;

  KOKKOS_FUNCTION void operator()(T& p, T g, T& v, T& /*unused*/) const {
    v = momentum * v + decayed(g, decay, p);
    p -= rate * v;
  }
};

/// Adagrad and RMSprop.
template <class T>
struct ScaledRule {
  static constexpr int states = 1;
  T rate, old_weight, new_weight, epsilon, decay;

  KOKKOS_FUNCTION void operator()(T& p, T g, T& s, T& /*unused*/) const {
    g = decayed(g, decay, p);
    s = old_weight * s + new_weight * g * g;
    p -= rate * ratio(g, math::sqrt(s) + epsilon);
  }
};

/// Written so that a square that overflows gives infinity, which stops the element, and not NaN.
template <class T>
KOKKOS_INLINE_FUNCTION T mean_square(T mean, T weight, T x) {
  return (1 - weight) * mean + weight * x * x;
}

template <class T>
struct AdadeltaRule {
  static constexpr int states = 2;
  T rate, new_weight, epsilon, decay;

  KOKKOS_FUNCTION void operator()(T& p, T g, T& s, T& u) const {
    g = decayed(g, decay, p);
    s = mean_square(s, new_weight, g);
    const T d = ratio(g * math::sqrt(u + epsilon), math::sqrt(s + epsilon));
    u = mean_square(u, new_weight, d);
    p -= rate * d;
  }
};

template <class T>
struct AdamRule {
  static constexpr int states = 2;
  T step_size, mean_weight, square_weight, root_scale, epsilon, decay, shrink;

  KOKKOS_FUNCTION void operator()(T& p, T g, T& m, T& v) const {
    g = decayed(g, decay, p);
    m += mean_weight * (g - m);
    v = mean_square(v, square_weight, g);
    p = shrink * p - step_size * ratio(m, math::sqrt(v) * root_scale + epsilon);
  }
};

template <class T>
using PlainSgdRule = SgdRule<T, 0>;
template <class T>
using MomentumRule = SgdRule<T, 1>;

template <template <class> class Rule, class... Numbers>
void run(const Context& ctx, const char* label, const Update& update, Numbers... numbers) {
  with_scalar(update.parameter.type, [&](auto zero) {
    using Scalar = decltype(zero);
    apply_rule<Scalar>(ctx, label, Rule<Scalar>{static_cast<Scalar>(numbers)...}, update);
  });
}

template <class Options>
struct Field {
  using Member = double Options::*;

  const char* name;
  Member member;
  double limit = INFINITY;
};

/// For each type of options: the name, the numbers in the order in which they are saved, the count
/// of states, and the step.
template <class Options>
struct Definition;

template <>
struct Definition<SgdOptions> {
  using O = SgdOptions;
  static constexpr const char* name = "Sgd";
  static constexpr std::array<Field<O>, 3> fields{{{"learning_rate", &O::learning_rate},
                                                   {"momentum", &O::momentum, 1},
                                                   {"weight_decay", &O::weight_decay}}};
  static std::size_t states(const O& o) { return o.momentum != 0 ? 1 : 0; }
  static void step(const Context& ctx, const O& o, double /*t*/, const Update& update) {
    const auto rule = o.momentum != 0 ? run<MomentumRule, double, double, double>
                                      : run<PlainSgdRule, double, double, double>;
    rule(ctx, "spadix::sgd::step", update, o.learning_rate, o.momentum, o.weight_decay);
  }
};

template <>
struct Definition<AdagradOptions> {
  using O = AdagradOptions;
  static constexpr const char* name = "Adagrad";
  static constexpr std::array<Field<O>, 3> fields{{{"learning_rate", &O::learning_rate},
                                                   {"epsilon", &O::epsilon},
                                                   {"weight_decay", &O::weight_decay}}};
  static std::size_t states(const O& /*o*/) { return 1; }
  static void step(const Context& ctx, const O& o, double /*t*/, const Update& update) {
    run<ScaledRule>(ctx, "spadix::adagrad::step", update, o.learning_rate, 1.0, 1.0, o.epsilon,
                    o.weight_decay);
  }
};

template <>
struct Definition<RmspropOptions> {
  using O = RmspropOptions;
  static constexpr const char* name = "Rmsprop";
  static constexpr std::array<Field<O>, 4> fields{{{"learning_rate", &O::learning_rate},
                                                   {"alpha", &O::alpha, 1},
                                                   {"epsilon", &O::epsilon},
                                                   {"weight_decay", &O::weight_decay}}};
  static std::size_t states(const O& /*o*/) { return 1; }
  static void step(const Context& ctx, const O& o, double /*t*/, const Update& update) {
    run<ScaledRule>(ctx, "spadix::rmsprop::step", update, o.learning_rate, o.alpha, 1 - o.alpha,
                    o.epsilon, o.weight_decay);
  }
};

template <>
struct Definition<AdadeltaOptions> {
  using O = AdadeltaOptions;
  static constexpr const char* name = "Adadelta";
  static constexpr std::array<Field<O>, 4> fields{{{"learning_rate", &O::learning_rate},
                                                   {"rho", &O::rho, 1},
                                                   {"epsilon", &O::epsilon},
                                                   {"weight_decay", &O::weight_decay}}};
  static std::size_t states(const O& /*o*/) { return 2; }
  static void step(const Context& ctx, const O& o, double /*t*/, const Update& update) {
    run<AdadeltaRule>(ctx, "spadix::adadelta::step", update, o.learning_rate, 1 - o.rho, o.epsilon,
                      o.weight_decay);
  }
};

template <class O, bool decoupled>
struct AdamDefinition {
  static constexpr const char* name = decoupled ? "AdamW" : "Adam";
  static constexpr std::array<Field<O>, 5> fields{{{"learning_rate", &O::learning_rate},
                                                   {"beta1", &O::beta1, 1},
                                                   {"beta2", &O::beta2, 1},
                                                   {"epsilon", &O::epsilon},
                                                   {"weight_decay", &O::weight_decay}}};
  static std::size_t states(const O& /*o*/) { return 2; }
  static void step(const Context& ctx, const O& o, double t, const Update& update) {
    run<AdamRule>(ctx, "spadix::adam::step", update, o.learning_rate / (1 - std::pow(o.beta1, t)),
                  1 - o.beta1, 1 - o.beta2, 1 / std::sqrt(1 - std::pow(o.beta2, t)), o.epsilon,
                  decoupled ? 0 : o.weight_decay,
                  decoupled ? 1 - o.learning_rate * o.weight_decay : 1);
  }
};
template <>
struct Definition<AdamOptions> : AdamDefinition<AdamOptions, false> {};
template <>
struct Definition<AdamWOptions> : AdamDefinition<AdamWOptions, true> {};

}  // namespace

template <class Options>
Options options_of(const Method& method) {
  Options options;
  auto option = method.options.begin();
  for (const auto& field : Definition<Options>::fields) options.*field.member = (option++)->value;
  options.lazy = method.lazy;
  return options;
}

template <class Options>
Method method_of(const Options& options) {
  using Own = Definition<Options>;
  Method method{Own::name,
                {},
                options.lazy,
                [](const Method& m) { return Own::states(options_of<Options>(m)); },
                [](const Context& ctx, const Method& m, std::int64_t t, const Update& update) {
                  Own::step(ctx, options_of<Options>(m), static_cast<double>(t), update);
                }};
  for (const auto& field : Own::fields)
    method.options.push_back({field.name, options.*field.member, field.limit});
  return method;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define SPADIX_INSTANTIATE(Options)          \
  template Method method_of(const Options&); \
  template Options options_of(const Method&);
// NOLINTEND(bugprone-macro-parentheses)
SPADIX_INSTANTIATE(SgdOptions)
SPADIX_INSTANTIATE(AdagradOptions)
SPADIX_INSTANTIATE(RmspropOptions)
SPADIX_INSTANTIATE(AdadeltaOptions)
SPADIX_INSTANTIATE(AdamOptions)
SPADIX_INSTANTIATE(AdamWOptions)

}  // namespace spadix::detail
