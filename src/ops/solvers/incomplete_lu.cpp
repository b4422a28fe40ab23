#include <spadix/backends/primitives/chains.hpp>
#include <spadix/backends/primitives/level_schedule.hpp>
#include <spadix/backends/primitives/search.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/solvers/incomplete_lu.hpp>
#include <spadix/ops/solvers/triangular.hpp>

namespace spadix::detail {
namespace {

struct FactorRows {
  const Offset* offsets;
  const Index* columns;

  KOKKOS_FUNCTION Span row(Offset i) const { return {offsets[i], offsets[i + 1]}; }
};

FactorRows factor_rows(const Context& ctx, const Support& support) {
  const auto groups = row_groups(ctx, support);
  return {groups->offsets.get(), groups->columns.get()};
}

/// The entries below the diagonal, or those above it.
StructurePtr find_strict_triangle(const Context& ctx, const Support& support, bool is_lower) {
  const char* label = "spadix::ilu::pattern";
  const FactorRows all = factor_rows(ctx, support);
  const Offset rows = support.rows();
  const auto offset_buffer = ctx.allocate<Offset>(label, rows + 1);
  Offset* offsets = offset_buffer.get();
  for_each(
      ctx, label, rows,
      KOKKOS_LAMBDA(Offset i) {
        const Span row = all.row(i);
        const Offset cut = is_lower ? i : i + 1;
        const Offset before =
            bisect(row.size(), [&](Offset k) { return all.columns[row.begin + k] >= cut; });
        offsets[i] = is_lower ? before : row.size() - before;
      },
      16);
  exclusive_scan(ctx, label, offsets, rows);
  const Offset count = ctx.read(offsets + rows);
  const auto column_buffer = ctx.allocate<Index>(label, count);
  Index* columns = column_buffer.get();
  for_each(
      ctx, label, rows,
      KOKKOS_LAMBDA(Offset i) {
        const Offset step =
            is_lower ? all.offsets[i] - offsets[i] : all.offsets[i + 1] - offsets[i + 1];
        for (Offset p = offsets[i]; p < offsets[i + 1]; ++p) columns[p] = all.columns[p + step];
      },
      16);
  return Structure::compressed(ctx, rows, rows, count, offset_buffer, column_buffer);
}

Support strict_triangle(const Context& ctx, const Support& support, bool is_lower) {
  return *support.structure->cached(
      ctx, [&] { return find_strict_triangle(ctx, support, is_lower); }, nullptr, {is_lower, 0, 0});
}

/// Subtracts from row i its multiples of the earlier rows, wherever it has an entry. The values of
/// L, the pivots and the values of U lie in one array, in that order.
template <class Scalar, bool is_sequential>
struct EliminateRow {
  const Offset* offsets;  // of the matrix
  const Scalar* given;
  Scalar diagonal_factor;
  FactorRows lower;
  FactorRows upper;
  Offset first_pivot;
  Offset first_upper;
  Scalar* values;
  /// If one thread takes all the rows: where the row in hand keeps each column, or -1.
  Offset* places;

  /// A row of the factors, with its pivot between the two parts.
  struct Row {
    Offset i;
    Span left;
    Span right;

    KOKKOS_FUNCTION Offset size() const { return left.size() + 1 + right.size(); }
  };
  KOKKOS_FORCEINLINE_FUNCTION Offset column(const Row& row, Offset t) const {
    const Offset past = t - row.left.size();
    return past < 0    ? lower.columns[row.left.begin + t]
           : past == 0 ? row.i
                       : upper.columns[row.right.begin + past - 1];
  }
  KOKKOS_FORCEINLINE_FUNCTION Offset place(const Row& row, Offset t) const {
    const Offset past = t - row.left.size();
    return past < 0    ? row.left.begin + t
           : past == 0 ? first_pivot + row.i
                       : first_upper + row.right.begin + past - 1;
  }

  template <class Crew>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Crew& crew, Offset i, Offset /*j*/) const {
    const Row row{i, lower.row(i), upper.row(i)};
    const Offset begin = offsets[i];
    const Offset end = offsets[i + 1];
    crew.each(row.left, [&](Offset p) {
      values[p] = given[begin + p - row.left.begin];
      if (is_sequential) places[lower.columns[p]] = p;
    });
    crew.each(row.right, [&](Offset p) {
      values[first_upper + p] = given[end + p - row.right.end];
      if (is_sequential) places[upper.columns[p]] = first_upper + p;
    });
    Scalar& pivot = values[first_pivot + i];
    crew.once([&] {
      pivot = end - begin == row.size() ? diagonal_factor * given[begin + row.left.size()] : 0;
      if (is_sequential) places[i] = first_pivot + i;
    });

    for (Offset p = row.left.begin; p < row.left.end; ++p) {
      const Offset k = lower.columns[p];
      const Scalar entry = values[p];
      subtract(crew, Row{i, {p + 1, row.left.end}, row.right}, entry, upper.row(k));
      crew.once([&] {
        values[p] = entry * values[first_pivot + k];
        if (is_sequential) places[k] = -1;
      });
    }

    const Scalar inverse = 1 / pivot;
    crew.each(row.right, [&](Offset p) {
      values[first_upper + p] *= inverse;
      if (is_sequential) places[upper.columns[p]] = -1;
    });
    crew.once([&] {
      pivot = inverse;
      if (is_sequential) places[i] = -1;
    });
  }

  /// rest -= factor * other, where `other` is an earlier row of U.
  template <class Crew>
  KOKKOS_FORCEINLINE_FUNCTION void subtract(const Crew& crew, const Row& rest, Scalar factor,
                                            Span other) const {
    constexpr Offset cost_of_search = 16;
    if constexpr (!is_sequential) {
      subtract_by_search(crew, rest, factor, other);
    } else if (other.size() > cost_of_search * rest.size()) {
      subtract_long_row(*this, rest, factor, other);
    } else {
      for (Offset q = other.begin; q < other.end; ++q) {
        const Offset target = places[upper.columns[q]];
        if (target >= 0) values[target] -= factor * values[first_upper + q];
      }
    }
  }

  /// Apart, so that the usual path keeps its registers.
  [[gnu::noinline, gnu::cold]] KOKKOS_FUNCTION static void subtract_long_row(EliminateRow self,
                                                                             Row rest,
                                                                             Scalar factor,
                                                                             Span other) {
    self.subtract_by_search(Alone(), rest, factor, other);
  }

  /// The shorter of the two rows is walked, and the other searched.
  template <class Crew>
  KOKKOS_FORCEINLINE_FUNCTION void subtract_by_search(const Crew& crew, const Row& rest,
                                                      Scalar factor, Span other) const {
    if (other.size() <= rest.size()) {
      crew.each(other, [&](Offset q) {
        const Offset j = upper.columns[q];
        const Offset t = bisect(rest.size(), [&](Offset s) { return column(rest, s) >= j; });
        if (t < rest.size() && column(rest, t) == j)
          values[place(rest, t)] -= factor * values[first_upper + q];
      });
    } else {
      crew.each({0, rest.size()}, [&](Offset t) {
        const Offset j = column(rest, t);
        const Offset q = other.begin + bisect(other.size(), [&](Offset s) {
                           return upper.columns[other.begin + s] >= j;
                         });
        if (q < other.end && upper.columns[q] == j)
          values[place(rest, t)] -= factor * values[first_upper + q];
      });
    }
  }
};

/// z = L^-1 r, or z = U^-1 D^-1 r. A row's entry next to the diagonal comes last, since it waits
/// for the row just finished.
template <class Scalar, bool is_lower>
struct FactorSweep {
  FactorRows rows;
  const Scalar* values;
  const Scalar* inverse_pivots;
  const Scalar* r;
  Scalar* z;
  Offset width;

  KOKKOS_FORCEINLINE_FUNCTION Scalar start(Offset i, Offset element) const {
    return is_lower ? r[element] : r[element] * inverse_pivots[i];
  }
  KOKKOS_FORCEINLINE_FUNCTION static Offset entry(Span row, Offset q) {
    return is_lower ? q : row.begin + row.end - 1 - q;
  }
};

/// One element of z at a time.
template <class Scalar, bool is_lower>
struct SweepElement : FactorSweep<Scalar, is_lower> {
  template <class Crew>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Crew& crew, Offset i, Offset j) const {
    const Span row = this->rows.row(i);
    const Scalar first = this->start(i, i * this->width + j);
    const auto term = [&](Offset q) {
      const Offset p = this->entry(row, q);
      return this->values[p] * this->z[this->rows.columns[p] * this->width + j];
    };
    const auto rest = drifts<Scalar> && row.size() > longest_chain
                          ? static_cast<Scalar>(crew.subtract(double{first}, row, term))
                          : crew.subtract(first, row, term);
    crew.once([&] { this->z[i * this->width + j] = rest; });
  }
};

/// A whole row of z at a time, for a CPU's vectors.
template <class Scalar, bool is_lower>
struct SweepRow : FactorSweep<Scalar, is_lower> {
  template <int count>
  KOKKOS_FORCEINLINE_FUNCTION void columns_from(Offset i, Offset& j) const {
    const Span row = this->rows.row(i);
    for (; j + count <= this->width; j += count) {
      double rest[count];
      for (int c = 0; c < count; ++c) rest[c] = this->start(i, i * this->width + j + c);
      for (Offset q = row.begin; q < row.end; ++q) {
        const Offset p = this->entry(row, q);
        const double value = this->values[p];
        const Scalar* known = this->z + this->rows.columns[p] * this->width + j;
        SPADIX_ROLLED
        for (int c = 0; c < count; ++c) rest[c] -= value * known[c];
      }
      for (int c = 0; c < count; ++c)
        this->z[i * this->width + j + c] = static_cast<Scalar>(rest[c]);
    }
  }
  template <class Crew>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Crew& crew, Offset i, Offset /*j*/) const {
    crew.once([&] {
      Offset j = 0;
      columns_from<4>(i, j);
      columns_from<2>(i, j);
      columns_from<1>(i, j);
    });
  }
};

template <class Scalar, bool is_lower>
void sweep_factor(const Context& ctx, const IncompleteLu& lu, const Array& r, const Array& z) {
  const char* label = "spadix::ilu::solve";
  const Operand& factor = is_lower ? lu.lower : lu.upper;
  const auto levels = levels_of(ctx, factor.support, is_lower ? Triangle::lower : Triangle::upper);
  const FactorSweep<Scalar, is_lower> sweep{factor_rows(ctx, factor.support),
                                            factor.values.as<Scalar>(),
                                            lu.inverse_pivots.as<Scalar>(),
                                            r.as<Scalar>(),
                                            z.as<Scalar>(),
                                            z.cols};
  if (z.cols > 1 && ctx.schedule() == Schedule::tiles) {
    for_levels(ctx, label, *levels, 1, SweepRow<Scalar, is_lower>{sweep});
  } else {
    for_levels(ctx, label, *levels, z.cols, SweepElement<Scalar, is_lower>{sweep});
  }
}

}  // namespace

IncompleteLu IncompleteLu::of(const Context& ctx, const Operand& a, double shift) {
  const Support lower = strict_triangle(ctx, a.support, true);
  const Support upper = strict_triangle(ctx, a.support, false);
  const Offset rows = a.rows();
  const Offset first_upper = lower.nnz() + rows;
  const Array values =
      scratch_array(ctx, "spadix::ilu::values", a.values.type, 1, first_upper + upper.nnz());
  const auto levels = levels_of(ctx, lower, Triangle::lower);
  const bool is_sequential = levels->order == nullptr;
  const Buffer<char> memory =
      is_sequential ? ctx.scratch("spadix::ilu::places", rows * Offset{sizeof(Offset)}) : nullptr;
  auto* places = reinterpret_cast<Offset*>(memory.get());
  if (is_sequential) set_numbers(ctx, "spadix::ilu::places", places, rows, -1);
  with_scalar(a.values.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const auto eliminate = [&](auto sequential) {
      for_levels(
          ctx, "spadix::ilu::rows", *levels, 1,
          EliminateRow<Scalar, decltype(sequential)::value>{
              factor_rows(ctx, a.support).offsets, a.values.as<Scalar>(),
              static_cast<Scalar>(1 + shift), factor_rows(ctx, lower), factor_rows(ctx, upper),
              lower.nnz(), first_upper, values.as<Scalar>(), places});
    };
    is_sequential ? eliminate(std::true_type()) : eliminate(std::false_type());
  });
  return {{lower, values.columns(0, lower.nnz())},
          {upper, values.columns(first_upper, upper.nnz())},
          values.columns(lower.nnz(), rows).reshaped(rows, 1)};
}

IncompleteLu IncompleteLu::transposed(const Context& ctx) const {
  return {in_row_order(ctx, upper.transposed()), in_row_order(ctx, lower.transposed()),
          inverse_pivots};
}

void IncompleteLu::solve(const Context& ctx, const Array& r, const Array& z) const {
  with_scalar(z.type, [&](auto zero) {
    using Scalar = decltype(zero);
    sweep_factor<Scalar, true>(ctx, *this, r, z);
    sweep_factor<Scalar, false>(ctx, *this, z, z);
  });
}

}  // namespace spadix::detail
