#pragma once

#include <spadix/backends/runtime/types.hpp>

namespace spadix::detail {

/// How a product's kernel uses its dense operands.
struct RowAccess {
  Offset stride = 1;          // within the rows that it reads; for dot products, 1 or else 0
  Offset read_bytes = 0;      // of everything that it reads out of order
  Offset replaced_bytes = 0;  // of an output whose rows are whole cache lines that it never reads
  bool reads_packs = false;   // whether those rows are whole, aligned packs
  bool writes_packs = false;
  Offset row_bytes = 0;   // of one row that it reads, or 0 if that is not known
  bool replaces = false;  // whether the output has contiguous rows, and is never read
};

}  // namespace spadix::detail
