// A CPU's products with tall blocks, a chunk of rows at a time. What lies between two products
// stays in the caches, so each of these reads its block once. The contracts are those of
// tall_blocks.hpp.
#pragma once

#include <spadix/ops/implicit/tall_blocks.hpp>

namespace spadix::detail {

/// Rows of a x, for a matrix in row order, on the calling thread.
class ChunkProduct {
 public:
  ChunkProduct(const Context& ctx, const Operand& a, const Array& x);

  /// Row `first` goes to the start of y.
  void operator()(Offset first, Offset count, Strided<double> y) const;

 private:
  const Context& ctx_;
  std::shared_ptr<const RowGroups> rows_;
  const Array& values_;
  const Array& x_;
};

Projection project_by_chunks(const Context& ctx, const Operand& a, const Operand* m,
                             const Array& x);

void recombine_by_chunks(const Context& ctx, const Array& x, const SmallMatrix& c, Offset first);

}  // namespace spadix::detail
