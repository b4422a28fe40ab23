// The determinants and inverses of small dense matrices, for a whole batch in one kernel.
#pragma once

#include <spadix/formats/structure/array.hpp>
#include <vector>

namespace spadix::detail {

/// The cofactors are the determinant's gradient.
enum class SquareFunction { determinant, cofactors, inverse, log_determinant };

/// The largest order that users may give. A complex inverse is a real one of twice its order.
inline constexpr int largest_order = 32;
inline constexpr int largest_closed_order = 3;
inline constexpr int most_directions = 7;

/// For a real matrix, and so many inputs of `square_function`.
inline bool has_closed_form(Offset order, std::size_t inputs) {
  return inputs == 1 ? order <= largest_closed_order : inputs == 2 && order == 3;
}

/// out = function(in[0]), for any strides. More inputs are directions, along each of which the
/// cofactors are differentiated once. A matrix of n x 2n is a complex one, with its real parts on
/// the left, and so is its result; it has no inverse here. An inverse fences, and throws for a
/// singular member. So does log |det|, which takes real matrices of order 1 or more.
void square_function(const Context& ctx, SquareFunction function, const std::vector<Array>& in,
                     const Array& out);

/// The complex half of that.
void complex_square_function(const Context& ctx, SquareFunction function,
                             const std::vector<Array>& in, const Array& out);

[[noreturn]] void refuse_singular_member(Offset member, Offset members, const char* op = "inv");

}  // namespace spadix::detail
