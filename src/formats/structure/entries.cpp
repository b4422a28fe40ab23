#include <spadix/formats/structure/entries.hpp>
#include <spadix/formats/structure/entry_loops.hpp>

namespace spadix::detail {
namespace {

template <class Scalar, bool collecting>
struct MoveEntries {
  const Offset* source;
  const Offset* starts;
  Offset width;
  StridedRow<Scalar> sources;
  StridedRow<Scalar> targets;

  KOKKOS_FUNCTION void operator()(Offset t, Offset j = 0) const {
    const Offset k = t * width + j;
    const Offset begin = starts != nullptr ? starts[t] : t;
    const Offset end = starts != nullptr ? starts[t + 1] : t + 1;
    double sum = 0;
    for (Offset p = begin; p < end && source[p] >= 0; ++p) {
      Scalar& entry = sources[source[p] * width + j];
      if (collecting) {
        sum = p == begin ? entry : sum + entry;  // a lone -0 stays -0
      } else {
        entry = targets[k];
      }
    }
    if (collecting) targets[k] = static_cast<Scalar>(sum);
  }
};

template <bool collecting>
void move_entries(const Context& ctx, const char* label, const EntryMap& map, const Array& sources,
                  const Array& targets) {
  with_scalar(sources.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const MoveEntries<Scalar, collecting> move{map.source.get(), map.starts.get(), map.width,
                                               sources.strided<Scalar>().row(0),
                                               targets.strided<Scalar>().row(0)};
    if (map.width == 1) {
      for_each(ctx, label, map.targets, move);
    } else {
      for_elements(ctx, label, map.targets, map.width, move);
    }
  });
}

template <class Scalar, bool sampling>
struct VisitPositions {
  Strided<Scalar> dense;
  StridedRow<Scalar> values;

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
    for_entries(ctx, label, support.structure,
                VisitPositions<Scalar, sampling>{stored.strided<Scalar>(),
                                                 values.strided<Scalar>().row(0)});
  });
}

}  // namespace

void collect(const Context& ctx, const EntryMap& map, const Array& sources, const Array& targets) {
  move_entries<true>(ctx, "spadix::collect::entries", map, sources, targets);
}

void distribute(const Context& ctx, const EntryMap& map, const Array& targets,
                const Array& sources) {
  fill(ctx, sources, 0);
  move_entries<false>(ctx, "spadix::distribute::entries", map, sources, targets);
}

void sample(const Context& ctx, const Support& support, const Array& dense, const Array& values) {
  visit_positions<true>(ctx, "spadix::sample::entries", support, dense, values);
}

void densify(const Context& ctx, const Support& support, const Array& values, const Array& dense) {
  fill(ctx, dense, 0);
  visit_positions<false>(ctx, "spadix::densify::entries", support, dense, values);
}

}  // namespace spadix::detail
