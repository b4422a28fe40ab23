#include <spadix/dist/collective.hpp>
#include <spadix/dist/spread.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/products/extended.hpp>
#include <spadix/ops/solvers/triangular.hpp>

namespace spadix::detail {

void SpreadVectors::maximize_shares(std::vector<double>& peaks) const {
  MPI_Allreduce(MPI_IN_PLACE, peaks.data(), static_cast<int>(peaks.size()), MPI_DOUBLE, MPI_MAX,
                halo_.group->comm());
}

std::optional<Offset> SpreadVectors::first_coordinate(Offset element) const {
  const Offset own = element < length ? halo_.first_row * per_row_ + element : dimension();
  const auto first = static_cast<Offset>(-halo_.group->largest(-static_cast<double>(own)));
  return first < dimension() ? std::optional(first) : std::nullopt;
}

void SpreadRows::apply_magnitudes(const Array& x, const Array& y) const {
  multiply({ctx_, halo_, magnitudes(ctx_, values_.all)}, x, y);
}

void SpreadRows::exact_residual(const Array& b, const Array& x, const Array& r) const {
  const Operand own{halo_.pattern, values_.all};
  const Array all = scratch_array(ctx_, "spadix::dist::rows", x.type, own.cols(), 1);
  if (!transposed_) {
    extend(ctx_, halo_, x, all);
    return extended_residual(ctx_, own, b, all, r);
  }
  // Each rank's share of a sum is rounded once before it is sent.
  extended_product(ctx_, own.transposed(), x, all);
  fold(ctx_, halo_, all, r);
  axpby(ctx_, 1, b, -1, r);
}

std::optional<Array> SpreadRows::diagonal() const {
  return diagonal_of(ctx_, in_row_order(ctx_, block(true)));
}

Operand SpreadRows::block(bool only_diagonal) const {
  if (halo_.ghosts == 0) return {halo_.pattern, values_.all};
  const auto own = own_block(ctx_, halo_, only_diagonal);
  const Array values =
      scratch_array(ctx_, "spadix::solve::block", values_.all.type, 1, own->pattern.nnz());
  collect(ctx_, own->values, values_.all, values);
  return {own->pattern, values};
}

Array SpreadRows::asymmetry() const {
  const auto vector = [&](ScalarType type) {
    return scratch_array(ctx_, "spadix::solve::vector", type, halo_.own_rows, 1);
  };
  std::vector<double> numbers(halo_.own_rows);
  for (Offset i = 0; i < halo_.own_rows; ++i)
    numbers[i] = static_cast<double>(mixed(1, halo_.first_row + i)) * 0x1p-63 - 1;
  const Array wide = vector(ScalarType::float64);
  ctx_.upload(wide.data, numbers.data(), wide.bytes());

  const Array v = vector(values_.all.type);
  const Array transposed = vector(v.type);
  Array difference = vector(v.type);
  copy(ctx_, wide, v);
  halo_spmm(ctx_, halo_, values_, v, difference);
  halo_spmm_transposed(ctx_, halo_, values_, v, transposed);
  axpby(ctx_, -1, transposed, 1, difference);
  return difference;
}

}  // namespace spadix::detail
