// How each row of the op table carries over to batches, with the table's own oracle for matrices.
#pragma once

#include "batch_check.hpp"
#include "ops.hpp"

namespace test {

/// What the oracle gets of a batch.
enum class Seen {
  each,  // one member at a time
  tall,  // the members one below the other
  wide,  // a row for each member
};

struct BatchOp {
  const TableOp* row;
  Seen seen;
  TensorFunction function;
  std::function<Mat(const std::vector<Mat>&)> oracle;
};

/// At least one for each row, except that of dropout, whose members differ, and any `no_batch`.
const std::vector<BatchOp>& batch_ops();

}  // namespace test
