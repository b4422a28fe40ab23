#include <spadix/backends/primitives/search.hpp>
#include <spadix/formats/structure/validation.hpp>

namespace spadix::detail {
namespace {

template <class T>
KOKKOS_FUNCTION Offset read_as(const Integers& a, Offset i) {
  const Offset place =
      a.width > 0 ? i / a.width * a.row_stride + i % a.width * a.stride : i * a.stride;
  return static_cast<Offset>(static_cast<const T*>(a.data)[place]);
}

/// An unsigned number past 2^63 comes out negative, and so fails every range check.
KOKKOS_FUNCTION Offset at(const Integers& a, Offset i) {
  switch (a.bytes) {
    case 1:
      return a.is_signed ? read_as<std::int8_t>(a, i) : read_as<std::uint8_t>(a, i);
    case 2:
      return a.is_signed ? read_as<std::int16_t>(a, i) : read_as<std::uint16_t>(a, i);
    case 4:
      return a.is_signed ? read_as<std::int32_t>(a, i) : read_as<std::uint32_t>(a, i);
    default:
      return read_as<std::int64_t>(a, i);
  }
}

/// One element as text, for an error message.
std::string text_at(const Context& ctx, const Integers& a, Offset i) {
  const auto buffer = ctx.allocate<Offset>("spadix::validate::element", 1);
  Offset* element = buffer.get();
  for_each(
      ctx, "spadix::validate::element", 1, KOKKOS_LAMBDA(Offset) { *element = at(a, i); });
  const Offset value = ctx.read(element);
  return a.is_signed ? join(value) : join(static_cast<std::uint64_t>(value));
}

template <class T>
Buffer<T> converted(const Context& ctx, const char* label, const Integers& a) {
  auto buffer = ctx.allocate<T>(label, a.count);
  T* target = buffer.get();
  for_each(
      ctx, label, a.count, KOKKOS_LAMBDA(Offset i) { target[i] = static_cast<T>(at(a, i)); });
  return buffer;
}

void check_not_null(const char* op, const char* name, const Integers& a) {
  if (a.data == nullptr && a.count > 0) fail(op, name, " is a null view");
}

Buffer<Index> checked_indices(const Context& ctx, const char* format, const char* name,
                              const Integers& a, Offset bound, const char* unit,
                              const Buffer<Index>& shared = nullptr) {
  check_not_null(format, name, a);
  const Offset bad = find_first(
      ctx, "spadix::validate::range", a.count,
      KOKKOS_LAMBDA(Offset i) { return at(a, i) < 0 || at(a, i) >= bound; });
  if (bad < a.count) {
    const std::string place = a.width > 0 ? join(bad / a.width, "][", bad % a.width) : join(bad);
    fail(format, "entry ", bad, " is out of range: ", name, "[", place, "] is ",
         text_at(ctx, a, bad), ", but the matrix has ", bound, " ", unit, ", counted from 0");
  }
  return shared ? shared : converted<Index>(ctx, "spadix::pattern::indices", a);
}

/// `name` is that of the offsets, and `indexed` that of the array that they point into.
Buffer<Offset> checked_offsets(const Context& ctx, const char* op, const char* name,
                               const char* indexed, const Integers& a, Offset rows, Offset nnz,
                               const Buffer<Offset>& shared = nullptr) {
  // Kokkos Kernels, among others, leaves the offsets of a matrix without rows empty.
  if (rows == 0 && a.count == 0 && nnz == 0) {
    auto offsets = ctx.allocate<Offset>("spadix::pattern::row_offsets", 1);
    ctx.upload(offsets.get(), &nnz, sizeof nnz);
    return offsets;
  }
  check_not_null(op, name, a);
  if (a.count != rows + 1) {
    fail(op, name, " has ", a.count, " elements, but ", rows, " rows need ", rows + 1);
  }
  const Offset bad = find_first(
      ctx, "spadix::validate::offsets", a.count, KOKKOS_LAMBDA(Offset i) {
        const Offset offset = at(a, i);
        return (i == 0 ? offset != 0 : offset < at(a, i - 1)) || offset > nnz ||
               (i == rows && offset != nnz);
      });
  if (bad < a.count) {
    fail(op, name, "[", bad, "] is ", text_at(ctx, a, bad),
         ", but the offsets must start at 0, never decrease, and end at the length of ", indexed,
         ", ", nnz);
  }
  return shared ? shared : converted<Offset>(ctx, "spadix::pattern::row_offsets", a);
}

/// Waits for the copies, so that the caller may reuse its arrays and any instance the result.
StructurePtr finished(const Context& ctx, StructurePtr structure) {
  ctx.fence();
  return structure;
}

}  // namespace

StructurePtr validated_csr(const Context& ctx, Offset rows, Offset cols,
                           const Integers& row_offsets, const Integers& columns,
                           const Buffer<Offset>& shared_offsets,
                           const Buffer<Index>& shared_columns) {
  check_sparse_extents("Csr", rows, cols);
  const auto offsets = checked_offsets(ctx, "Csr", "row_offsets", "columns", row_offsets, rows,
                                       columns.count, shared_offsets);
  const auto indices =
      checked_indices(ctx, "Csr", "columns", columns, cols, "columns", shared_columns);
  return finished(ctx, Structure::compressed(ctx, rows, cols, columns.count, offsets, indices));
}

StructurePtr validated_coo(const Context& ctx, Offset rows, Offset cols,
                           const Integers& row_indices, const Integers& columns) {
  check_sparse_extents("Coo", rows, cols);
  if (row_indices.count != columns.count) {
    fail("Coo", "row_indices has ", row_indices.count, " elements, but columns has ",
         columns.count);
  }
  const auto i = checked_indices(ctx, "Coo", "row_indices", row_indices, rows, "rows");
  const auto j = checked_indices(ctx, "Coo", "columns", columns, cols, "columns");
  return finished(ctx, Structure::coordinates(ctx, rows, cols, columns.count, i, j));
}

StructurePtr validated_hybrid(const Context& ctx, Offset rows, Offset cols,
                              const Integers& row_indices) {
  check_sparse_extents("Hybrid", rows, cols);
  if (row_indices.count > max_extent) {
    fail("Hybrid", "row_indices lists ", row_indices.count, " rows; the limit is ", max_extent);
  }
  const auto i = checked_indices(ctx, "Hybrid", "row_indices", row_indices, rows, "rows");
  const StructurePtr list = Structure::row_list_of(ctx, rows, row_indices.count, i);
  return finished(ctx, Structure::whole_rows(ctx, list, cols));
}

StructurePtr validated_list(const Context& ctx, const char* op, const Integers& indices,
                            Offset bound, const char* unit) {
  check_sparse_extents(op, bound, indices.count);
  return Structure::row_list_of(ctx, bound, indices.count,
                                checked_indices(ctx, op, "indices", indices, bound, unit));
}

StructurePtr validated_bags(const Context& ctx, const char* op, const Integers& offsets,
                            Offset count) {
  const Offset bags = offsets.count - 1;
  check_sparse_extents(op, bags, count);
  return Structure::compressed(ctx, bags, count, count,
                               checked_offsets(ctx, op, "offsets", "indices", offsets, bags, count),
                               ramp(ctx, count, 1));
}

void flag_change(const Context& ctx, const Integers& integers, const Structure& validated,
                 double* flag) {
  const Offset* offsets = validated.offsets.get();
  const Index* list = validated.row_indices.get();
  for_each(
      ctx, "spadix::validate::same", integers.count, KOKKOS_LAMBDA(Offset i) {
        const bool differs = integers.data == nullptr ||
                             at(integers, i) != (offsets != nullptr ? offsets[i] : list[i]);
        if (differs && *static_cast<volatile double*>(flag) == 0) Kokkos::atomic_add(flag, 1.0);
      });
}

void check_values(const char* format, const StructurePtr& structure, const Array& values) {
  const Structure& s = *existing(format, structure);
  if (s.row_list && (values.rows != s.row_list->nnz || values.cols != s.cols)) {
    fail(format, "the block is ", values.rows, " x ", values.cols, ", but the pattern lists ",
         s.row_list->nnz, " rows of ", s.cols, " columns");
  }
  if (values.size() != s.nnz) {
    fail(format, "there are ", values.size(), " values for ", s.nnz, " entries");
  }
  if (values.is_null()) fail(format, "the values are a null view");
  // Kokkos holds even an axis of one element to this, and would abort.
  if (values.size() > 0 &&
      (values.col_stride != 1 || (s.row_list && values.row_stride != s.cols))) {
    fail(format, "the values are shared, not copied, so they must be contiguous",
         s.row_list ? " and row-major: copy the block into a spadix::Dense" : "");
  }
}

const StructurePtr& existing(const char* format, const StructurePtr& structure) {
  if (!structure) fail(format, "the matrix is default-constructed or moved from: assign to it");
  return structure;
}

}  // namespace spadix::detail
