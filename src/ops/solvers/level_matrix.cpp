#include <spadix/backends/cpu/sliced_rows.hpp>
#include <spadix/ops/solvers/grid.hpp>
#include <spadix/ops/solvers/level_matrix.hpp>

namespace spadix::detail {
namespace {

static_assert(LevelMatrix::panel == SlicedRows::panel);

template <class Scalar>
struct ScaledEntries {
  RowEntries rows;
  const double* values;
  const double* left;
  const double* right;
  bool left_divides;
  bool right_divides;
  Scalar* out;

  KOKKOS_FORCEINLINE_FUNCTION Scalar operator()(Offset i, Offset p) const {
    const double own = left[i];
    const double other = right[rows.columns[p]];
    const double factor = left_divides ? other / own : right_divides ? own / other : own * other;
    return static_cast<Scalar>(values[rows.entry(p)] * factor);
  }
  KOKKOS_FUNCTION void operator()(Offset i) const {
    for (Offset p = rows.offsets[i]; p < rows.offsets[i + 1]; ++p) out[p] = (*this)(i, p);
  }
};

std::shared_ptr<const SlicedRows> sliced_form(const Context& ctx, const Support& a) {
  const auto kept = a.structure->cached(ctx, [&] { return slice_rows(ctx, *row_groups(ctx, a)); },
                                        nullptr, {a.transposed});
  return *kept ? std::shared_ptr<const SlicedRows>(kept, &**kept) : nullptr;
}

/// The same rows, with the entries in their order.
Support compressed_form(const Context& ctx, const Support& a) {
  if (!a.transposed) return a;
  return *a.structure->cached(ctx, [&] {
    const auto groups = row_groups(ctx, a);
    return Structure::compressed(ctx, a.rows(), a.cols(), a.nnz(), groups->offsets,
                                 groups->columns);
  });
}

}  // namespace

LevelMatrix::LevelMatrix(const Context& ctx, ScalarType type, const Operand& a, LineScales rows,
                         LineScales columns, bool for_one_column)
    : sliced_(for_one_column ? sliced_form(ctx, a.support) : nullptr) {
  const char* label = "spadix::amg::scale";
  a_.support = compressed_form(ctx, a.support);
  a_.values =
      grid_array(ctx, 1, sliced_ ? sliced_->steps * SlicedRows::height : a.support.nnz(), type);
  with_scalar(type, [&](auto zero) {
    using Scalar = decltype(zero);
    const ScaledEntries<Scalar> entries{row_entries(ctx, a.support),
                                        a.values.as<const double>(),
                                        rows.factors.as<const double>(),
                                        columns.factors.as<const double>(),
                                        rows.divide,
                                        columns.divide,
                                        a_.values.as<Scalar>()};
    if (sliced_)
      return set_sliced_values(ctx, label, *sliced_, entries.rows.offsets, entries.out, entries);
    for_each(ctx, label, a.rows(), entries, 4 * mean_length(a.support));
  });
}

bool LevelMatrix::suits_one_column(const Context& ctx, const Support& a) {
  return ctx.schedule() == Schedule::tiles && sliced_form(ctx, a) != nullptr;
}

void LevelMatrix::update(const Context& ctx, double alpha, const Array& x, Addend u, Addend v,
                         const Array& y) const {
  if (!sliced_) return spmm_update(ctx, alpha, a_, x, u, v, y);
  with_scalar(y.type, [&](auto zero) {
    using Scalar = decltype(zero);
    sum_sliced_rows<Scalar>(ctx, "spadix::amg::product", *sliced_,
                            {a_.values.as<const Scalar>(), x.as<const Scalar>(), u.data<Scalar>(),
                             v.data<Scalar>(), y.as<Scalar>(), static_cast<Scalar>(alpha),
                             static_cast<Scalar>(u.factor), static_cast<Scalar>(v.factor)},
                            y.cols > 1);
  });
}

}  // namespace spadix::detail
