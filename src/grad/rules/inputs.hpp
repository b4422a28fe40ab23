#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail::term {

/// Null unless `x` is an input.
const Array* array_of(const Term& x);
/// Points an input at other memory of the same layout. Only the owner of a graph that no one else
/// reads may do this.
void set_array(const Term& input, const Array& array);

/// A hole that nothing fills, as forward mode's seed is, holds pseudo-random numbers, so an adjoint
/// can test the cotangent that it leads to. Each stream has other numbers.
Term hole(const TensorType& type, std::uint64_t stream);

}  // namespace spadix::detail::term
