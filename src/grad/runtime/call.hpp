#pragma once

#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/runtime/workspace.hpp>

namespace spadix::detail {

/// Expressions that are compiled and fitted to what is wanted. One that is wanted as it is comes
/// back from `run` as an Array.
struct Workspace::Call {
  struct Output {
    Shape shape;
    StructurePtr given;  // if set, the value is the vector of a new matrix on this structure
    Wanted wanted;
  };

  Setting setting;
  Values values;
  std::vector<Output> outputs;  // one for each value
};

/// `x` with the wanted rank, and complex if that is wanted. Throws if it cannot be.
Expr as_wanted(const char* op, const Expr& x, const Wanted& wanted);

/// Throws, for `op`, if a value on this support may not be returned as a dense one.
void check_may_densify(const Setting& setting, const char* op, const Support& support,
                       const Wanted& wanted);

}  // namespace spadix::detail
