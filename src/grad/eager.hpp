// The eager forms of the ops of expr_ops.hpp, which write to the caller's own containers:
//
//   op(exec, arguments..., Y)                          Y = op(arguments...)
//   op_adjoint(exec, arguments..., dY, cotangents...)  a cotangent for each matrix argument
//
// Inputs and outputs may have any format. A sparse output is computed at its own entries, so give a
// sparse input's cotangent as `A.with_values(v)`. Outputs are overwritten, and may not share memory
// with any other argument. Errors are thrown before an output is touched.
//
// These run the op's kernels through its rule, and so may allocate scratch memory on each call.
#pragma once

#include <spadix/formats/transposed.hpp>
#include <spadix/grad/solve.hpp>
#include <spadix/grad/transforms.hpp>

namespace spadix {
namespace detail {

/// Checks the operands, and writes each expression to its output.
void write_outputs(const Context& ctx, const char* op, const Exprs& expressions,
                   const std::vector<Operand>& outputs, bool are_cotangents = false);

template <class Exec, class = void>
inline constexpr bool is_instance = Kokkos::is_execution_space<Exec>::value;
template <class Exec>
inline constexpr bool is_instance<Scheduled<Exec>> = true;

template <class Op, class Tuple, std::size_t... k>
void run_forward(const Context& ctx, const char* name, const Op& op, const Tuple& all,
                 std::index_sequence<k...> /*arguments*/) {
  write_outputs(ctx, name, Exprs(1, op(std::get<k>(all)...)),
                std::vector(1, describe_output(std::get<sizeof...(k)>(all))));
}

/// How many parameters of an adjoint come before dY.
template <class... Parameters>
constexpr std::size_t count_arguments() {
  constexpr std::array is_matrix{is_operand<Parameters>...};
  std::size_t count = 0;
  for (std::size_t matrices = 0; count + 1 + matrices < is_matrix.size(); ++count) {
    matrices += is_matrix[count] ? 1 : 0;
  }
  return count;
}

template <class Op, class Tuple, std::size_t... k, std::size_t... c>
void run_adjoint(const Context& ctx, const char* name, const Op& op, const Tuple& all,
                 std::index_sequence<k...> /*arguments*/,
                 std::index_sequence<c...> /*cotangents*/) {
  static_assert(
      (std::size_t{is_operand<std::decay_t<std::tuple_element_t<k, Tuple>>>} + ...) == sizeof...(c),
      "an adjoint takes the op's arguments, dY, and a cotangent for each matrix argument");
  Exprs variables;
  const auto traced = [&](const auto& x) {
    if constexpr (is_operand<std::decay_t<decltype(x)>>) {
      return variables.emplace_back(x);
    } else {
      return x;
    }
  };
  const std::tuple<decltype(traced(std::get<k>(all)))...> arguments{traced(std::get<k>(all))...};
  const auto& cotangent = std::get<sizeof...(k)>(all);
  const Exprs derived = derive(name, Derivative::reverse, Exprs(1, std::apply(op, arguments)),
                               variables, Exprs(1, cotangent));
  std::vector<Operand> outputs;
  (outputs.push_back(describe_output(std::get<sizeof...(k) + 1 + c>(all))), ...);
  write_outputs(ctx, name, {derived.begin() + 1, derived.end()}, outputs, true);
}

}  // namespace detail

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define SPADIX_EAGER_AS(name, expression)                                                          \
  template <class Exec, class... Parameters, std::enable_if_t<detail::is_instance<Exec>, int> = 0> \
  void name(const Exec& exec, const Parameters&... parameters) {                                   \
    const detail::Region region("spadix::" #name "::call");                                        \
    detail::run_forward(                                                                           \
        detail::make_context(exec), #name, [](const auto&... x) -> Expr { return expression; },    \
        std::tie(parameters...), std::make_index_sequence<sizeof...(Parameters) - 1>());           \
  }                                                                                                \
  template <class Exec, class... Parameters>                                                       \
  void name##_adjoint(const Exec& exec, const Parameters&... parameters) {                         \
    const detail::Region region("spadix::" #name "_adjoint::call");                                \
    constexpr std::size_t count = detail::count_arguments<Parameters...>();                        \
    detail::run_adjoint(                                                                           \
        detail::make_context(exec), #name "_adjoint",                                              \
        [](const auto&... x) -> Expr { return expression; }, std::tie(parameters...),              \
        std::make_index_sequence<count>(),                                                         \
        std::make_index_sequence<sizeof...(Parameters) - 1 - count>());                            \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define SPADIX_EAGER(name) SPADIX_EAGER_AS(name, spadix::name(x...))
#define SPADIX_EAGER_STORED(name) SPADIX_EAGER_AS(name, spadix::stored::name(x...))

SPADIX_EAGER_AS(add, (Expr(x) + ...))
SPADIX_EAGER_AS(subtract, (... - Expr(x)))
SPADIX_EAGER_AS(multiply, (Expr(x) * ...))
SPADIX_EAGER_AS(divide, (... / Expr(x)))
/// Copies between any two formats, onto the output's pattern.
SPADIX_EAGER_AS(convert, Expr(x...))
SPADIX_EAGER(exp)
SPADIX_EAGER(log)
SPADIX_EAGER(log1p)
SPADIX_EAGER(sqrt)
SPADIX_EAGER(rsqrt)
SPADIX_EAGER(pow)
SPADIX_EAGER(square)
SPADIX_EAGER(sin)
SPADIX_EAGER(cos)
SPADIX_EAGER(tanh)
SPADIX_EAGER(sigmoid)
SPADIX_EAGER(softplus)
SPADIX_EAGER(abs)
SPADIX_EAGER(relu)
SPADIX_EAGER(leaky_relu)
SPADIX_EAGER(maximum)
SPADIX_EAGER(minimum)
SPADIX_EAGER(where)
SPADIX_EAGER(dropout)
SPADIX_EAGER(stop_gradient)
SPADIX_EAGER(matmul)
SPADIX_EAGER(addmm)
SPADIX_EAGER(transpose)
SPADIX_EAGER(sum)
SPADIX_EAGER(mean)
SPADIX_EAGER(norm)
SPADIX_EAGER(dot)
SPADIX_EAGER(mse)
SPADIX_EAGER(softmax)
SPADIX_EAGER(log_softmax)
SPADIX_EAGER(cross_entropy)
SPADIX_EAGER(gather)
SPADIX_EAGER(scatter_add)
SPADIX_EAGER(take_rows)
SPADIX_EAGER(embedding_bag)
SPADIX_EAGER(diagonal)
SPADIX_EAGER(slice_columns)
SPADIX_EAGER(concat_columns)
SPADIX_EAGER(values)
SPADIX_EAGER(with_values)
SPADIX_EAGER(assemble)
SPADIX_EAGER(solve_triangular)
SPADIX_EAGER(solve)

namespace stored {
SPADIX_EAGER_STORED(softmax)
SPADIX_EAGER_STORED(log_softmax)
SPADIX_EAGER_STORED(max)
SPADIX_EAGER_STORED(min)
SPADIX_EAGER_STORED(mean)
SPADIX_EAGER_STORED(map)
SPADIX_EAGER_STORED(matmul)
}  // namespace stored

#undef SPADIX_EAGER_STORED
#undef SPADIX_EAGER
#undef SPADIX_EAGER_AS

}  // namespace spadix
