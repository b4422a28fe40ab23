#pragma once

#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/runtime/workspace.hpp>

namespace spadix::detail {

/// Expressions that are lowered and fitted to what is wanted. One that is wanted as it is comes
/// back from `run` as an Array.
struct Workspace::Plan {
  struct Output {
    Value value;
    Shape shape;
    StructurePtr given;  // if set, the value is the vector of a new matrix on this structure
    Wanted wanted;
  };

  Setting setting;
  std::vector<Output> outputs;
};

}  // namespace spadix::detail
