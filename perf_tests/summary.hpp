#pragma once

#include "harness.hpp"

namespace perf {

/// A table of median times, and the geometric means of the speed-ups. It reads benchmarks named
/// op/matrix/columns/library.
class Summary : public Medians {
 public:
  void Finalize() override;
};

}  // namespace perf
