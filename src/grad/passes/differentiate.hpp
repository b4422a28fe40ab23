#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

/// Answers each `pullback` whose function holds no other, by reverse mode. Applied once for each
/// order of derivative, it leaves none. The marks that no pullback is left to use go too.
Terms differentiate(const Context& ctx, const Terms& roots);

/// For a graph with no pullback: it without its marks, and with each surrogate's value alone.
Terms without_scaffolding(const Terms& roots);

}  // namespace spadix::detail
