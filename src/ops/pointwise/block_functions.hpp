#pragma once

#include <spadix/backends/cpu/block_loops.hpp>

namespace spadix::detail::pointwise {

template <class T>
using BlockFunction = void (*)(const BlockOperands<T>&);

/// Each function's loop for the context's vectors, by opcode.
template <class T>
const BlockFunction<T>* block_functions(const Context& ctx);

}  // namespace spadix::detail::pointwise
