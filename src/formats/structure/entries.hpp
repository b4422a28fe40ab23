// Moving values between the entries of two structures, and between entries and dense arrays.
// The values of a structure are an array of 1 x nnz. Each kernel takes batches, and what it reads
// may have one member for all.
#pragma once

#include <spadix/formats/structure/array.hpp>
#include <spadix/formats/structure/structure.hpp>

namespace spadix::detail {

/// Which source entries add up to each target entry. No source is used twice, so neither
/// direction needs atomics.
struct EntryMap {
  Offset sources = 0;
  Offset targets = 0;
  Buffer<Offset> source;  // -1 stands for none
  Buffer<Offset> starts;  // target t has source[starts[t] .. starts[t + 1]); if null, source[t]
  Offset width = 1;       // each source and target stands for this many consecutive entries
  mutable std::shared_ptr<const void> inverse = nullptr;  // kept by ops/products/scatter_plan
};
using EntryMapPtr = std::shared_ptr<const EntryMap>;

/// Sets each target to the sum of its sources.
void collect(const Context& ctx, const EntryMap& map, const Array& sources, const Array& targets);

/// The adjoint of `collect`: sets each source to its target, and unused ones to zero.
void distribute(const Context& ctx, const EntryMap& map, const Array& targets,
                const Array& sources);

/// Sets each value to the element of `dense` at its position.
void sample(const Context& ctx, const Support& support, const Array& dense, const Array& values);

/// The adjoint of `sample`, for a support without repeats: `dense` becomes the sparse matrix.
void densify(const Context& ctx, const Support& support, const Array& values, const Array& dense);

}  // namespace spadix::detail
