// Moving values between the entries of two structures, and between entries and dense arrays.
// The values of a structure are an array of 1 x nnz. Each kernel takes batches, and what it reads
// may have one member for all.
#pragma once

#include <mutex>
#include <spadix/formats/structure/array.hpp>
#include <spadix/formats/structure/structure.hpp>

namespace spadix::detail {

/// What ops/products/scatter_plan keeps on a map, which threads may share. A copy starts empty.
struct KeptInverse {
  KeptInverse() = default;
  KeptInverse(const KeptInverse& /*other*/) noexcept {}
  KeptInverse& operator=(const KeptInverse& other) noexcept {
    if (this != &other) plan = nullptr;
    return *this;
  }

  std::mutex mutex;
  std::shared_ptr<const void> plan;
};

/// Which source entries add up to each target entry. No source is used twice, so neither
/// direction needs atomics.
struct EntryMap {
  Offset sources = 0;
  Offset targets = 0;
  Buffer<Offset> source;  // -1 stands for none
  Buffer<Offset> starts;  // target t has source[starts[t] .. starts[t + 1]); if null, source[t]
  Offset width = 1;       // each source and target stands for this many consecutive entries
  mutable KeptInverse inverse = {};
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
