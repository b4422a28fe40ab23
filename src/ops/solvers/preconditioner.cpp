#include <algorithm>
#include <cmath>
#include <mutex>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/solvers/krylov.hpp>
#include <spadix/ops/solvers/multigrid.hpp>
#include <spadix/ops/solvers/real_form.hpp>
#include <spadix/ops/solvers/shifted_lu.hpp>
#include <spadix/ops/solvers/triangular.hpp>

namespace spadix::detail {
namespace {

struct NoPreconditioning final : Preconditioning {
  void apply(const Context& ctx, bool /*transposed*/, const Array& r,
             const Array& z) const override {
    copy(ctx, r, z);
  }
};

struct JacobiPreconditioning final : Preconditioning {
  void apply(const Context& ctx, bool /*transposed*/, const Array& r,
             const Array& z) const override {
    pointwise::divide.run(ctx, r, diagonal.broadcast(r.rows, r.cols), z);
  }

  Array diagonal;
};

class IluPreconditioning final : public Preconditioning {
 public:
  IluPreconditioning(IncompleteLu factors, bool is_symmetric) : factors_(std::move(factors)) {
    if (is_symmetric) transposed_ = factors_;
  }

  void apply(const Context& ctx, bool transposed, const Array& r, const Array& z) const override {
    (transposed ? of_transpose(ctx) : factors_).solve(ctx, r, z);
  }

 private:
  const IncompleteLu& of_transpose(const Context& ctx) const {
    const std::lock_guard lock(mutex_);
    if (!transposed_) {
      IncompleteLu made = factors_.transposed(ctx);
      ctx.fence();  // another instance may be the next to use it
      transposed_ = std::move(made);
    }
    return *transposed_;
  }

  IncompleteLu factors_;
  mutable std::mutex mutex_;
  mutable std::optional<IncompleteLu> transposed_;
};

bool needs_definite_preconditioner(Krylov method) {
  return method == Krylov::cg || method == Krylov::minres;
}

void require_pivots(const char* op, const VectorSpace& space, const char* name, Offset bad_row,
                    Krylov method) {
  if (const auto row = space.first_coordinate(bad_row)) {
    fail_iteration(op,
                   join(name, " has a zero pivot in row ", *row / space.parts,
                        ", so it needs another preconditioner or order of rows"),
                   method);
  }
}

std::shared_ptr<const Preconditioning> make_jacobi(const char* op, const LinearSystem& system,
                                                   const Operand& a, Krylov method) {
  const VectorSpace& space = system.space;
  require_pivots(op, space, "Jacobi", first_bad_pivot(space.ctx, a), method);
  const auto jacobi = std::make_shared<JacobiPreconditioning>();
  const Array& diagonal = jacobi->diagonal = diagonal_of(space.ctx, a);
  if (needs_definite_preconditioner(method))
    pointwise::abs.run(space.ctx, diagonal, diagonal, diagonal);
  jacobi->pivot_ratio = space.largest(space.quotient(system.row_sizes, diagonal));
  return jacobi;
}

std::shared_ptr<const Preconditioning> make_ilu(const char* op, const LinearSystem& system,
                                                const Operand& a, Krylov method) {
  const VectorSpace& space = system.space;
  // Each owner shifts its own block as far as that needs.
  const ShiftedLu shifted = shifted_lu(space.ctx, a, system.row_sizes, method == Krylov::cg);
  require_pivots(op, space, "ILU", shifted.zero_pivot, method);
  const Array& inverses = shifted.factors.inverse_pivots;
  const bool is_symmetric = needs_definite_preconditioner(method);
  if (is_symmetric) pointwise::abs.run(space.ctx, inverses, inverses, inverses);
  const auto ilu = std::make_shared<IluPreconditioning>(shifted.factors, is_symmetric);
  ilu->pivot_ratio = space.largest(space.product(system.row_sizes, inverses));
  if (const auto row = space.first_coordinate(shifted.unshifted_zero_pivot)) {
    ilu->pivot_ratio = std::max(ilu->pivot_ratio, 1 / epsilon_of(space.type));
    ilu->remark = join("; without a shift, ILU has a zero pivot in row ", *row / space.parts);
  }
  return ilu;
}

std::shared_ptr<const Preconditioning> make_multigrid(const char* op, const VectorSpace& space,
                                                      const Operand& a, const SolveOptions& options,
                                                      const Preconditioning* before) {
  // Multigrid itself would name a row of the real form.
  if (space.parts > 1)
    require_pivots(op, space, "multigrid", first_bad_pivot(space.ctx, a), options.method);
  const auto* levels =
      before != nullptr ? dynamic_cast<const Multigrid*>(&before->innermost()) : nullptr;
  return levels != nullptr ? std::make_shared<Multigrid>(space.ctx, a, *levels)
                           : std::make_shared<Multigrid>(space.ctx, a, options, space.parts);
}

}  // namespace

std::shared_ptr<const Preconditioning> make_preconditioner(const char* op,
                                                           const LinearSystem& system,
                                                           const Operand& a,
                                                           const SolveOptions& options,
                                                           const Preconditioning* before) {
  if (!system.is_finite) fail_iteration(op, "the matrix holds NaN or infinity", options.method);
  if (options.preconditioner == Preconditioner::none) return std::make_shared<NoPreconditioning>();
  const Operand rows = in_row_order(system.space.ctx, a);
  const auto make = [&](const Operand& matrix) {
    if (options.preconditioner == Preconditioner::amg)
      return make_multigrid(op, system.space, matrix, options, before);
    if (options.preconditioner == Preconditioner::jacobi)
      return make_jacobi(op, system, matrix, options.method);
    return make_ilu(op, system, matrix, options.method);
  };
  if constexpr (has_complex) {
    // A Hermitian matrix has a real diagonal already.
    if (system.space.parts > 1 && !needs_definite_preconditioner(options.method)) {
      const TurnedRows turned(system.space.ctx, rows);
      return std::make_shared<TurnedPreconditioning>(make(turned.matrix), turned.phases);
    }
  }
  return make(rows);
}

}  // namespace spadix::detail
