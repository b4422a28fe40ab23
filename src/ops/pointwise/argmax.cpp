#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/ops/pointwise/argmax.hpp>

namespace spadix::detail {
namespace {

template <class Scalar>
struct ArgmaxRows {
  struct Total {
    Total() = default;
    KOKKOS_FUNCTION explicit Total(int /*zero*/) : value(0), place(-1) {}
    KOKKOS_FUNCTION Total(Scalar its_value, Offset its_place)
        : value(its_value), place(its_place) {}

    Scalar value;
    Offset place;  // -1 for no element
  };
  struct Line : Span {
    Offset row;
  };

  bool is_sparse;
  bool counts_absent;
  RowEntries entries;
  Strided<const Scalar> values;
  Offset cols;
  char* places;
  Offset place_stride;
  int place_bytes;

  KOKKOS_FORCEINLINE_FUNCTION static Total join(Total a, Total b) {
    if (a.place < 0 || b.place < 0) return a.place < 0 ? b : a;
    const Total first = a.place < b.place ? a : b;
    const Total second = a.place < b.place ? b : a;
    return !math::isnan(first.value) && !(second.value <= first.value) ? second : first;
  }
  KOKKOS_FORCEINLINE_FUNCTION Line line(Offset i) const {
    Span all{0, cols};
    if (is_sparse) all = entries.row(i);
    return {all, i};
  }
  KOKKOS_FORCEINLINE_FUNCTION Total total(const Line& line, Offset /*j*/, Steps steps) const {
    // The first absent column is the least k that the row's k-th entry is not in. A later such k
    // may be present, but loses the tie.
    Total best = counts_absent && line.size() < cols ? Total(0, line.size()) : Total(0);
    for (Offset p = steps.begin; p < steps.end; p += steps.step) {
      if (!is_sparse) {
        best = join(best, {values(line.row, p), p});
        continue;
      }
      best = join(best, {values(0, entries.entry(p)), entries.columns[p]});
      if (counts_absent && entries.columns[p] != p - line.begin)
        best = join(best, {0, p - line.begin});
    }
    return best;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset i, Offset /*j*/, Total best) const {
    void* place = places + i * place_stride * place_bytes;
    if (place_bytes == 1) *static_cast<std::int8_t*>(place) = static_cast<std::int8_t>(best.place);
    if (place_bytes == 2)
      *static_cast<std::int16_t*>(place) = static_cast<std::int16_t>(best.place);
    if (place_bytes == 4)
      *static_cast<std::int32_t*>(place) = static_cast<std::int32_t>(best.place);
    if (place_bytes == 8) *static_cast<std::int64_t*>(place) = best.place;
  }
};

}  // namespace

void argmax_of_rows(const Context& ctx, const Operand& a, bool among_stored,
                    const Integers& places) {
  const bool is_sparse = static_cast<bool>(a.support);
  const RowEntries entries = is_sparse ? row_entries(ctx, a.support) : RowEntries{};
  with_scalar(a.values.type, [&](auto zero) {
    using Scalar = decltype(zero);
    reduce_spans(ctx, "spadix::argmax::rows", a.rows(), 1,
                 is_sparse ? mean_length(a.support) : a.cols(),
                 ArgmaxRows<Scalar>{is_sparse, is_sparse && !among_stored, entries,
                                    a.values.strided<const Scalar>(), a.cols(),
                                    static_cast<char*>(const_cast<void*>(places.data)),
                                    places.stride, places.bytes});
  });
}

}  // namespace spadix::detail
