// The typed layer under transforms.hpp: turns arguments into expressions, and the outputs of a
// program into the caller's types.
#pragma once

#include <spadix/formats/conversion.hpp>
#include <spadix/grad/calls.hpp>
#include <spadix/grad/result_pool.hpp>
#include <tuple>

namespace spadix::detail {

template <class T, class = void>
struct ArgumentTraits {
  static_assert(std::is_floating_point_v<T>,
                "an argument is a Csr, a Coo, a Hybrid, a Kokkos::View, a float or a double; "
                "capture anything else");
  using Gradient = T;
  static constexpr bool holds_float = false;
};

template <class T>
struct ArgumentTraits<T, std::void_t<typename Traits<T>::Owned>> {
  using Gradient = typename Traits<T>::Owned;
  static constexpr bool holds_float = std::is_same_v<typename Traits<T>::Scalar, float>;
};

template <class... Arguments>
using Gradients = std::tuple<typename ArgumentTraits<Arguments>::Gradient...>;

/// float if the matrices among the arguments hold it or, where there are none, all the numbers do.
template <class... Arguments>
using ScalarOf = std::conditional_t<(ArgumentTraits<Arguments>::holds_float || ...) ||
                                        (std::is_same_v<Arguments, float> && ...),
                                    float, double>;

/// What it takes to make a gradient for an argument, without holding on to its values.
struct Blueprint {
  Shape shape;
  StructurePtr structure;
};

/// A user's function, called on its arguments.
struct Trace {
  template <class Function, class... Arguments>
  Trace(Function& function, const Arguments&... values) {
    static_assert(sizeof...(Arguments) > 0, "there must be an argument to differentiate by");
    (add(values), ...);
    call(function, std::index_sequence_for<Arguments...>());
  }

  std::vector<Expr> arguments;
  std::vector<Blueprint> blueprints;
  Expr result;

 private:
  template <class T>
  void add(const T& value) {
    if constexpr (std::is_floating_point_v<T>) {
      arguments.push_back(variable(value));
      blueprints.emplace_back();
    } else {
      const Operand operand = describe(value);
      arguments.push_back(leaf(operand));
      blueprints.push_back({operand.shape(), operand.support.structure});
    }
  }

  template <class Function, std::size_t... k>
  void call(Function& function, std::index_sequence<k...> /*indices*/) {
    result = function(Expr(arguments[k])...);
  }
};

template <class Result>
Wanted wanted_as() {
  if constexpr (std::is_floating_point_v<Result>) {
    return {Format::dense, 0, std::nullopt};
  } else {
    using Type = Traits<Result>;
    return {Type::format, Type::rank, scalar_type_of<typename Type::Scalar>()};
  }
}

/// The instance, the options and the pools of a function object, which its copies share.
class Workspace {
 public:
  Workspace(const Context& ctx, const Options& options)
      : ctx_(ctx.with_pool()), options_(options), results_(std::make_shared<ResultPool>()) {}

  const Context& ctx() const { return ctx_; }
  const Options& options() const { return options_; }

  /// Runs an evaluation for its value. All its outputs are left in `outputs`.
  template <class Result>
  Result value(const Evaluation& evaluation, Arrays& outputs) const {
    const Program& program = start(evaluation.program);
    if constexpr (is_sparse<Result>) {
      static_assert(std::is_same_v<Result, typename Traits<Result>::Owned>);
      require_own_memory<Result>();
      outputs = program.run();
      return convert<Result>(ctx_, *results_, {evaluation.support, outputs.front()});
    } else {
      auto result = create<Result>({evaluation.shape, nullptr});
      outputs = program.run({destination(result)});
      finish(result, outputs.front());
      return result;
    }
  }

  /// Runs a program for a tuple of results, one for each blueprint.
  template <class Tuple>
  Tuple results(const Program& program, const std::vector<Blueprint>& blueprints) const {
    return results<Tuple>(start(program), blueprints,
                          std::make_index_sequence<std::tuple_size_v<Tuple>>());
  }

 private:
  const Program& start(const Program& program) const {
    program.check();
    ctx_.pool()->next_round();
    results_->next_round();
    return program;
  }

  template <class Tuple, std::size_t... k>
  Tuple results(const Program& program, const std::vector<Blueprint>& blueprints,
                std::index_sequence<k...> /*indices*/) const {
    Tuple tuple{create<std::tuple_element_t<k, Tuple>>(blueprints[k])...};
    const Arrays outputs = program.run({destination(std::get<k>(tuple))...});
    (finish(std::get<k>(tuple), outputs[k]), ...);
    return tuple;
  }

  template <class Result>
  void require_own_memory() const {
    if (!ctx_.reaches(reach_of<typename Traits<Result>::MemorySpace>())) {
      fail("evaluate", "the execution space cannot reach the result's memory space, ",
           Traits<Result>::MemorySpace::name());
    }
  }

  template <class Result>
  Result create([[maybe_unused]] const Blueprint& blueprint) const {
    if constexpr (std::is_floating_point_v<Result>) {
      return 0;
    } else {
      require_own_memory<Result>();
      return Traits<Result>::create(ctx_, *results_, blueprint.shape, blueprint.structure);
    }
  }

  template <class Result>
  static std::optional<Array> destination([[maybe_unused]] const Result& result) {
    if constexpr (std::is_floating_point_v<Result>) {
      return std::nullopt;
    } else {
      return describe_output(result).values;
    }
  }

  template <class Result>
  void finish([[maybe_unused]] Result& result, [[maybe_unused]] const Array& output) const {
    if constexpr (std::is_floating_point_v<Result>) {
      result = static_cast<Result>(read_scalar(ctx_, output));
    }
  }

  Context ctx_;
  Options options_;
  std::shared_ptr<ResultPool> results_;
};

}  // namespace spadix::detail
