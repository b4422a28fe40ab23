// Structures from users' index arrays, which are checked and copied on the instance.
#pragma once

#include <spadix/formats/array.hpp>
#include <spadix/formats/structure.hpp>

namespace spadix::detail {

/// A rank-1 view of any integer type.
struct Integers {
  const void* data;
  Offset count;
  Offset stride;
  int bytes;
  bool is_signed;
};

StructurePtr validated_csr(const Context& ctx, Offset rows, Offset cols,
                           const Integers& row_offsets, const Integers& columns);
StructurePtr validated_coo(const Context& ctx, Offset rows, Offset cols,
                           const Integers& row_indices, const Integers& columns);
StructurePtr validated_hybrid(const Context& ctx, Offset rows, Offset cols,
                              const Integers& row_indices);

/// Throws unless `values` is contiguous and has one element for each entry.
void check_values(const char* format, const StructurePtr& structure, const Array& values);

/// Throws for the null structure of a default-constructed matrix.
const StructurePtr& existing(const char* format, const StructurePtr& structure);

}  // namespace spadix::detail
