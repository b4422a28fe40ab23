// The inner product and the operator with which the Krylov methods run over several ranks.
#include <spadix/dist/products.hpp>
#include <spadix/dist/solve.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/products/extended.hpp>
#include <spadix/ops/solvers/krylov.hpp>

namespace spadix::detail {
namespace {

class SpreadVectors final : public VectorSpace {
 public:
  SpreadVectors(const Context& its_ctx, ScalarType its_type, const Halo& halo)
      : VectorSpace(its_ctx, its_type, halo.own_rows), halo_(halo) {}

  Offset dimension() const override { return halo_.rows; }
  void add_shares(const Array& sums) const override {
    halo_.group->with_buffers(ctx, sums, sums, [&](const void* /*own*/, void* all) {
      MPI_Allreduce(MPI_IN_PLACE, all, static_cast<int>(sums.size()), MPI_DOUBLE, MPI_SUM,
                    halo_.group->comm());
    });
  }
  void maximize_shares(std::vector<double>& peaks) const override {
    MPI_Allreduce(MPI_IN_PLACE, peaks.data(), static_cast<int>(peaks.size()), MPI_DOUBLE, MPI_MAX,
                  halo_.group->comm());
  }
  std::optional<Offset> first_coordinate(Offset element) const override {
    const Offset own = element < length ? halo_.first_row + element : halo_.rows;
    const auto first = static_cast<Offset>(-halo_.group->largest(-static_cast<double>(own)));
    return first < halo_.rows ? std::optional(first) : std::nullopt;
  }

 private:
  const Halo& halo_;
};

class SpreadRows final : public LinearOperator {
 public:
  SpreadRows(const Context& ctx, const Halo& halo, const Array& values, bool transposed)
      : ctx_(ctx),
        halo_(halo),
        values_(ctx, halo, contiguous(ctx, values)),
        transposed_(transposed) {}

  void apply(const Array& x, const Array& y) const override { multiply(values_, x, y); }
  void apply_symmetric(const Array& x, const Array& y) const override {
    halo_spmm(ctx_, halo_, values_, x, y);
  }
  void apply_magnitudes(const Array& x, const Array& y) const override {
    multiply({ctx_, halo_, magnitudes(ctx_, values_.all)}, x, y);
  }
  Array values() const override { return values_.all; }

  void exact_residual(const Array& b, const Array& x, const Array& r) const override {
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

  /// As much of the diagonal block as the preconditioner reads.
  Operand block_for(Preconditioner preconditioner) const {
    const bool only_diagonal = preconditioner != Preconditioner::ilu;
    Operand block{halo_.pattern, values_.all};
    if (halo_.ghosts > 0) {
      const auto own = own_block(ctx_, halo_, only_diagonal);
      block = {own->pattern, scratch_array(ctx_, "spadix::solve::block", values_.all.type, 1,
                                           own->pattern.nnz())};
      collect(ctx_, own->values, values_.all, block.values);
    }
    return transposed_ && !only_diagonal ? block.transposed() : block;
  }

 private:
  void multiply(const HaloValues& values, const Array& x, const Array& y) const {
    (transposed_ ? halo_spmm_transposed : halo_spmm)(ctx_, halo_, values, x, y);
  }

  Context ctx_;
  const Halo& halo_;
  HaloValues values_;
  bool transposed_;
};

}  // namespace

void halo_solve(const Context& ctx, const char* op, const Halo& halo, const Array& values,
                bool transposed, const SolveOptions& options, const Array& b, const Array& x) {
  if (x.cols == 0 || halo.rows == 0) return;
  const SpreadVectors space(ctx, x.type, halo);
  const SpreadRows matrix(ctx, halo, values, transposed);
  const LinearSystem system(space, matrix);
  const auto preconditioner =
      make_preconditioner(op, system, matrix.block_for(options.preconditioner), options);
  KrylovSolver(op, system, *preconditioner, false, options).solve(b, std::nullopt, x);
}

}  // namespace spadix::detail
