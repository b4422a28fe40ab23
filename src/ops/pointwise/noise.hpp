#pragma once

#include <spadix/formats/structure/array.hpp>

namespace spadix::detail {

/// Sets each element of a real array or batch to a number in (-1, 1) that follows from the stream
/// and the position alone.
void fill_with_noise(const Context& ctx, std::uint64_t stream, const Array& out);

}  // namespace spadix::detail
