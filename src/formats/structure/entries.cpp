#include <spadix/formats/structure/entries.hpp>
#include <spadix/formats/structure/member_entries.hpp>
#include <spadix/formats/structure/row_moves.hpp>

namespace spadix::detail {
namespace {

/// A CPU asks for sources this far ahead, once they outgrow its own caches.
constexpr Offset sources_ahead = 192;
constexpr Offset many_sources = 1 << 19;

template <class Scalar, bool collecting>
struct MoveEntries : Adds<double> {
  struct Line : Span {
    Offset target;
  };

  const Offset* source;
  const Offset* starts;
  Offset width;
  StridedRow<Scalar> sources;
  StridedRow<Scalar> targets;
  Offset source_stride;  // between members
  Offset target_stride;
  Offset prefetched = 0;  // the first so many positions ask for the source of a later one

  KOKKOS_FORCEINLINE_FUNCTION MoveEntries member(Offset b) const {
    MoveEntries own = *this;
    own.sources.data += b * source_stride;
    own.targets.data += b * target_stride;
    return own;
  }

  KOKKOS_FORCEINLINE_FUNCTION Line line(Offset t) const { return {{starts[t], starts[t + 1]}, t}; }
  KOKKOS_FORCEINLINE_FUNCTION double total(const Line& line, Offset j, Steps steps) const {
    double sum = line.size() > 0 ? -0.0 : 0.0;  // a lone -0 stays -0
    for (Offset p = steps.begin; p < steps.end; p += steps.step) {
      if (p < prefetched) prefetch(&sources[source[p + sources_ahead] * width + j]);
      Scalar& entry = sources[source[p] * width + j];
      if (collecting) {
        sum += entry;
      } else {
        entry = targets[line.target * width + j];
      }
    }
    return sum;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset t, Offset j, double sum) const {
    if (collecting) targets[t * width + j] = static_cast<Scalar>(sum);
  }

  /// Where no target has several sources.
  KOKKOS_FUNCTION void operator()(Offset t, Offset j) const { move(source[t], t, width, j); }
  KOKKOS_FUNCTION void operator()(Offset t) const { move(source[t], t, 1, 0); }
  KOKKOS_FORCEINLINE_FUNCTION void move(Offset s, Offset t, Offset each, Offset j) const {
    if (collecting) {
      targets[t * each + j] = s >= 0 ? sources[s * each + j] : Scalar(0);
    } else if (s >= 0) {
      sources[s * each + j] = targets[t * each + j];
    }
  }
};

template <bool collecting>
void move_entries(const Context& ctx, const char* label, const EntryMap& map, const Array& sources,
                  const Array& targets) {
  with_scalar(sources.type, [&](auto zero) {
    using Scalar = decltype(zero);
    MoveEntries<Scalar, collecting> move{{},
                                         map.source.get(),
                                         map.starts.get(),
                                         map.width,
                                         sources.strided<Scalar>().row(0),
                                         targets.strided<Scalar>().row(0),
                                         sources.strided_batch<Scalar>().member_stride,
                                         targets.strided_batch<Scalar>().member_stride};
    const Offset members = (collecting ? targets : sources).members;
    if (map.starts) {
      if (ctx.schedule() == Schedule::tiles && map.width == 1 && map.sources > many_sources)
        move.prefetched = map.sources - sources_ahead;
      reduce_spans_of_members(ctx, label, members, map.targets, map.width,
                              map.sources / std::max<Offset>(map.targets, 1), move);
    } else if (map.width == 1) {
      for_items_of_members(ctx, label, members, map.targets, move);
    } else {
      for_elements_of_members(ctx, label, members, map.targets, map.width, move);
    }
  });
}

template <class Scalar, bool sampling>
struct VisitPositions {
  Strided<Scalar> dense;
  StridedRow<Scalar> values;
  Offset dense_stride;  // between members
  Offset value_stride;

  KOKKOS_FORCEINLINE_FUNCTION VisitPositions member(Offset b) const {
    VisitPositions own = *this;
    own.dense.data += b * dense_stride;
    own.values.data += b * value_stride;
    return own;
  }

  KOKKOS_FUNCTION void operator()(Offset p, Offset i, Offset j) const {
    if (sampling) {
      values[p] = dense(i, j);
    } else {
      dense(i, j) = values[p];
    }
  }
};

template <bool sampling>
void visit_positions(const Context& ctx, const char* label, const Support& support,
                     const Array& dense, const Array& values) {
  const Array stored = support.transposed ? dense.transposed() : dense;
  with_scalar(values.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const auto all = stored.strided_batch<Scalar>();
    const auto rows = values.strided_batch<Scalar>();
    for_entries_of_members(ctx, label, (sampling ? values : dense).members, support.structure,
                           VisitPositions<Scalar, sampling>{all.first, rows.first.row(0),
                                                            all.member_stride, rows.member_stride});
  });
}

}  // namespace

void collect(const Context& ctx, const EntryMap& map, const Array& sources, const Array& targets) {
  if (map.width > 1) {
    const Array rows = contiguous(ctx, sources).reshaped(map.sources, map.width);
    return collect_rows(ctx, map, {{map.sources, rows}}, targets);
  }
  move_entries<true>(ctx, "spadix::collect::entries", map, sources, targets);
}

void distribute(const Context& ctx, const EntryMap& map, const Array& targets,
                const Array& sources) {
  if (!map.starts) fill(ctx, sources, 0);  // a map that merges sources leaves none unused
  move_entries<false>(ctx, "spadix::distribute::entries", map, sources, targets);
}

void sample(const Context& ctx, const Support& support, const Array& dense, const Array& values) {
  const StructurePtr& list = support.structure->row_list;
  if (list && values.is_contiguous()) {
    return copy_listed_rows(ctx, "spadix::sample::entries", list->row_indices.get(),
                            support.transposed ? dense.transposed() : dense,
                            values.reshaped(list->nnz, support.structure->cols));
  }
  visit_positions<true>(ctx, "spadix::sample::entries", support, dense, values);
}

void densify(const Context& ctx, const Support& support, const Array& values, const Array& dense) {
  fill(ctx, dense, 0);
  visit_positions<false>(ctx, "spadix::densify::entries", support, dense, values);
}

}  // namespace spadix::detail
