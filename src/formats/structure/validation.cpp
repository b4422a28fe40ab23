#include <spadix/backends/primitives/search.hpp>
#include <spadix/formats/structure/validation.hpp>

namespace spadix::detail {
namespace {

KOKKOS_FUNCTION Offset place_of(const Integers& a, Offset i) {
  if (a.width <= 0) return i * a.stride;
  const Offset row = i / a.width;
  return i % a.width * a.stride +
         (a.height > 0 ? row / a.height * a.member_stride + row % a.height * a.row_stride
                       : row * a.row_stride);
}

/// What stands between the outer brackets of element i's subscripts.
std::string subscripts_of(const Integers& a, Offset i) {
  if (a.width <= 0) return join(i);
  const Offset row = i / a.width;
  return join(a.height > 0 ? join(row / a.height, "][", row % a.height) : join(row), "][",
              i % a.width);
}

template <class T>
KOKKOS_FUNCTION Offset read_as(const Integers& a, Offset i) {
  return static_cast<Offset>(static_cast<const T*>(a.data)[place_of(a, i)]);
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

void check_not_null(const char* op, const char* name, const Integers& a) {
  if (a.data == nullptr && a.count > 0) fail(op, name, " is a null view");
}

/// What the pass over one array found.
struct Findings {
  Offset from_end;  // the count less the place of the first bad element, or 0
  Offset differs;   // from the last array
  Offset descends;  // or repeats
};

/// The findings of up to two arrays, which the host reads in one wait.
class Inspection {
 public:
  explicit Inspection(const Context& ctx)
      : ctx_(ctx), memory_(ctx.scratch("spadix::validate::findings", sizeof(Both))) {
    set_numbers(ctx, "spadix::validate::findings", reinterpret_cast<Offset*>(memory_.get()),
                sizeof(Both) / sizeof(Offset), 0);
  }
  using Both = std::array<Findings, 2>;

  Findings* of(int array) const { return reinterpret_cast<Findings*>(memory_.get()) + array; }
  Both read() const { return ctx_.read(reinterpret_cast<const Both*>(memory_.get())); }

 private:
  const Context& ctx_;
  Buffer<char> memory_;
};

KOKKOS_INLINE_FUNCTION void raise_to(Offset* finding, Offset value) {
  if (*static_cast<volatile Offset*>(finding) < value) Kokkos::atomic_fetch_max(finding, value);
}

/// The elements of a view that has this type and no gaps or, for void, of any view.
template <class T>
struct IntegerReader {
  Integers integers;

  KOKKOS_FORCEINLINE_FUNCTION Offset operator()(Offset i) const {
    if constexpr (std::is_void_v<T>) {
      return at(integers, i);
    } else {
      return static_cast<const T*>(integers.data)[i];
    }
  }
};

struct IndexRule {
  using Stored = Index;
  Offset bound;
  bool ignores;
  Offset ignored;

  KOKKOS_FORCEINLINE_FUNCTION Offset stored(Offset value) const {
    return ignores && value == ignored ? -1 : value;
  }
  KOKKOS_FORCEINLINE_FUNCTION bool is_bad(Offset /*i*/, Offset /*before*/, Offset value) const {
    return (value < 0 || value >= bound) && !(ignores && value == ignored);
  }
};

IndexRule rule_for(const Integers& a, Offset bound) {
  return {bound, a.ignored.has_value(), a.ignored.value_or(0)};
}

struct OffsetRule {
  using Stored = Offset;
  Offset rows;
  Offset nnz;

  KOKKOS_FORCEINLINE_FUNCTION Offset stored(Offset value) const { return value; }
  KOKKOS_FORCEINLINE_FUNCTION bool is_bad(Offset i, Offset before, Offset value) const {
    return (i == 0 ? value != 0 : value < before) || value > nnz || (i == rows && value != nnz);
  }
};

/// Checks, copies and compares in one pass.
template <class Reader, class Rule>
struct Inspect {
  using Stored = typename Rule::Stored;

  Reader read;
  Rule rule;
  Offset count;
  Stored* copy;        // or null
  const Stored* last;  // or null
  Findings* findings;

  KOKKOS_FUNCTION void operator()(Offset begin, Offset end) const {
    const Inspect own = *this;
    bool differs = false;
    bool descends = false;
    Offset before = begin > 0 ? own.read(begin - 1) : -1;
    for (Offset i = begin; i < end; ++i) {
      const Offset value = own.read(i);
      if (own.rule.is_bad(i, before, value)) return raise_to(&findings->from_end, count - i);
      const auto stored = static_cast<Stored>(own.rule.stored(value));
      if (own.copy != nullptr) own.copy[i] = stored;
      if (own.last != nullptr) differs |= own.last[i] != stored;
      descends |= value <= before;
      before = value;
    }
    if (differs) raise_to(&findings->differs, 1);
    if (descends) raise_to(&findings->descends, 1);
  }
};

/// Returns `shared`, if there is one, or else a copy.
template <class Rule, class Stored = typename Rule::Stored>
Buffer<Stored> inspect(const Context& ctx, const char* label, const Integers& a, const Rule& rule,
                       Findings* findings, const Buffer<Stored>& shared = nullptr,
                       const Stored* last = nullptr) {
  Buffer<Stored> copy = shared ? shared : ctx.allocate<Stored>(label, a.count);
  const auto run = [&](auto reader) {
    for_pieces(ctx, "spadix::validate::integers", a.count, 4, 2,
               Inspect<decltype(reader), Rule>{reader, rule, a.count, shared ? nullptr : copy.get(),
                                               last, findings});
  };
  const bool is_plain = a.is_signed && a.stride == 1 && (a.width == 0 || a.row_stride == a.width) &&
                        (a.height == 0 || a.member_stride == a.height * a.width);
  if (is_plain && a.bytes == 4) {
    run(IntegerReader<std::int32_t>{a});
  } else if (is_plain && a.bytes == 8) {
    run(IntegerReader<std::int64_t>{a});
  } else {
    run(IntegerReader<void>{a});
  }
  return copy;
}

/// An array of indices, from the start of its pass to the verdict.
struct InspectedIndices {
  InspectedIndices(const Context& ctx, const char* its_op, const char* its_name,
                   const Integers& given, Offset its_bound, const char* its_unit,
                   Findings* findings, const Buffer<Index>& shared = nullptr,
                   const Index* last = nullptr)
      : op(its_op), name(its_name), unit(its_unit), a(given), bound(its_bound) {
    check_not_null(op, name, a);
    copy = inspect(ctx, "spadix::pattern::indices", a, rule_for(a, bound), findings, shared, last);
  }

  void check(const Context& ctx, const Findings& found) const {
    if (found.from_end == 0) return;
    const Offset bad = a.count - found.from_end;
    const std::string place = subscripts_of(a, bad);
    fail(op, "entry ", bad, " is out of range: ", name, "[", place, "] is ", text_at(ctx, a, bad),
         ", but the matrix has ", bound, " ", unit, ", counted from 0");
  }

  const char* op;
  const char* name;
  const char* unit;
  const Integers& a;
  Offset bound;
  Buffer<Index> copy;
};

/// The same for offsets. `indexed` is the name of the array that they point into.
struct InspectedOffsets {
  InspectedOffsets(const Context& ctx, const char* its_op, const char* its_name,
                   const char* its_indexed, const Integers& given, OffsetRule rule,
                   Findings* findings, const Buffer<Offset>& shared = nullptr,
                   const Offset* last = nullptr)
      : op(its_op), name(its_name), indexed(its_indexed), a(given), nnz(rule.nnz) {
    const char* label = "spadix::pattern::row_offsets";
    // Kokkos Kernels, among others, leaves the offsets of a matrix without rows empty.
    if (rule.rows == 0 && a.count == 0 && nnz == 0) {
      copy = ctx.allocate<Offset>(label, 1);
      set_numbers(ctx, label, copy.get(), 1, 0);
      return;
    }
    check_not_null(op, name, a);
    if (a.count != rule.rows + 1) {
      fail(op, name, " has ", a.count, " elements, but ", rule.rows, " rows need ", rule.rows + 1);
    }
    copy = inspect(ctx, label, a, rule, findings, shared, last);
  }

  void check(const Context& ctx, const Findings& found) const {
    if (found.from_end == 0) return;
    const Offset bad = a.count - found.from_end;
    fail(op, name, "[", bad, "] is ", text_at(ctx, a, bad),
         ", but the offsets must start at 0, never decrease, and end at the length of ", indexed,
         ", ", nnz);
  }

  const char* op;
  const char* name;
  const char* indexed;
  const Integers& a;
  Offset nnz;
  Buffer<Offset> copy;
};

StructurePtr checked_list(const Context& ctx, const char* op, const char* name,
                          const Integers& indices, Offset bound, const char* unit,
                          const StructurePtr& last) {
  const Inspection inspection(ctx);
  const InspectedIndices rows(ctx, op, name, indices, bound, unit, inspection.of(0), nullptr,
                              last ? last->row_indices.get() : nullptr);
  const Buffer<Index> zeros = last ? last->columns : ramp(ctx, indices.count, 0);
  const Findings found = inspection.read()[0];
  rows.check(ctx, found);
  if (last && found.differs == 0) return last;
  return Structure::coordinates(
      ctx, bound, 1, indices.count, rows.copy, zeros,
      found.descends != 0 ? Structure::Order::mixed : Structure::Order::canonical);
}

}  // namespace

// Reading the findings waits for the copies too, so the caller may then reuse its arrays, and any
// instance the result.

StructurePtr validated_csr(const Context& ctx, Offset rows, Offset cols,
                           const Integers& row_offsets, const Integers& columns,
                           const Buffer<Offset>& shared_offsets,
                           const Buffer<Index>& shared_columns) {
  check_sparse_extents("Csr", rows, cols);
  const Inspection inspection(ctx);
  const InspectedOffsets offsets(ctx, "Csr", "row_offsets", "columns", row_offsets,
                                 {rows, columns.count}, inspection.of(0), shared_offsets);
  const InspectedIndices indices(ctx, "Csr", "columns", columns, cols, "columns", inspection.of(1),
                                 shared_columns);
  const auto found = inspection.read();
  offsets.check(ctx, found[0]);
  indices.check(ctx, found[1]);
  return Structure::compressed(ctx, rows, cols, columns.count, offsets.copy, indices.copy);
}

StructurePtr validated_coo(const Context& ctx, Offset rows, Offset cols,
                           const Integers& row_indices, const Integers& columns) {
  check_sparse_extents("Coo", rows, cols);
  if (row_indices.count != columns.count) {
    fail("Coo", "row_indices has ", row_indices.count, " elements, but columns has ",
         columns.count);
  }
  const Inspection inspection(ctx);
  const InspectedIndices i(ctx, "Coo", "row_indices", row_indices, rows, "rows", inspection.of(0));
  const InspectedIndices j(ctx, "Coo", "columns", columns, cols, "columns", inspection.of(1));
  const auto found = inspection.read();
  i.check(ctx, found[0]);
  j.check(ctx, found[1]);
  return Structure::coordinates(ctx, rows, cols, columns.count, i.copy, j.copy);
}

StructurePtr validated_hybrid(const Context& ctx, Offset rows, Offset cols,
                              const Integers& row_indices) {
  check_sparse_extents("Hybrid", rows, cols);
  if (row_indices.count > max_extent) {
    fail("Hybrid", "row_indices lists ", row_indices.count, " rows; the limit is ", max_extent);
  }
  return Structure::whole_rows(
      ctx, checked_list(ctx, "Hybrid", "row_indices", row_indices, rows, "rows", nullptr), cols);
}

StructurePtr validated_list(const Context& ctx, const char* op, const Integers& indices,
                            Offset bound, const char* unit, const StructurePtr& last) {
  check_sparse_extents(op, bound, indices.count);
  return checked_list(ctx, op, "indices", indices, bound, unit, last);
}

StructurePtr validated_bags(const Context& ctx, const char* op, const Integers& offsets,
                            Offset count, const StructurePtr& last) {
  const Offset bags = offsets.count - 1;
  check_sparse_extents(op, bags, count);
  const Inspection inspection(ctx);
  const InspectedOffsets starts(ctx, op, "offsets", "indices", offsets, {bags, count},
                                inspection.of(0), nullptr, last ? last->offsets.get() : nullptr);
  const Findings found = inspection.read()[0];
  starts.check(ctx, found);
  if (last && found.differs == 0) return last;
  return Structure::compressed(ctx, bags, count, count, starts.copy,
                               last ? last->columns : ramp(ctx, count, 1),
                               Structure::Order::canonical);
}

void flag_change(const Context& ctx, const Integers& integers, const Structure& validated,
                 double* flag) {
  const Offset* offsets = validated.offsets.get();
  const Index* list = validated.row_indices.get();
  const IndexRule rule = rule_for(integers, validated.rows);
  for_each(
      ctx, "spadix::validate::same", integers.count, KOKKOS_LAMBDA(Offset i) {
        bool differs = integers.data == nullptr;
        if (!differs) {
          const Offset value = at(integers, i);
          differs = offsets != nullptr ? value != offsets[i]
                                       : rule.is_bad(i, 0, value) || rule.stored(value) != list[i];
        }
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
