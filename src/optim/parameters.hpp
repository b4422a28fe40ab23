// How every optimizer takes its parameters and their gradients.
#pragma once

#include <spadix/formats/structure/operand.hpp>
#include <tuple>
#include <vector>

namespace spadix::detail {

template <class T>
inline constexpr bool is_tuple = false;
template <class... T>
inline constexpr bool is_tuple<std::tuple<T...>> = true;

template <bool are_written, class T>
void add_operands(std::vector<Operand>& all, const T& x) {
  if constexpr (is_tuple<T>) {
    std::apply([&](const auto&... members) { (add_operands<are_written>(all, members), ...); }, x);
  } else if constexpr (!is_operand<T>) {
    for (const auto& member : x) add_operands<are_written>(all, member);
  } else if constexpr (are_written) {
    all.push_back(describe_output(x));
  } else {
    all.push_back(describe(x));
  }
}

/// Matrices, and the members of lists and tuples of them.
template <bool are_written, class... T>
std::vector<Operand> operands(const T&... x) {
  std::vector<Operand> all;
  (add_operands<are_written>(all, x), ...);
  return all;
}

/// Throws unless the instance reaches them and no two share memory.
void check_parameters(const Context& ctx, const char* op, const std::vector<Operand>& parameters);

/// Each gradient in its parameter's shape. Throws if one does not fit, or shares memory with any
/// parameter.
std::vector<Operand> checked_gradients(const Context& ctx, const char* op,
                                       const std::vector<Operand>& parameters,
                                       std::vector<Operand> gradients);

/// A row of reals, with the type and the shape of `like`.
Array shaped_like(const Array& reals, const Array& like);

/// The gradient of each of the parameter's values, in the shape of those.
Array gradient_values(const Context& ctx, const Operand& parameter, const Operand& gradient);

}  // namespace spadix::detail
