#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/solvers/krylov.hpp>
#include <spadix/ops/solvers/triangular.hpp>

namespace spadix::detail {
namespace {

struct Factored final : Preconditioning {
  void apply(const Context& ctx, bool transposed, const Array& r, const Array& z) const override {
    if (kind == Preconditioner::none) return copy(ctx, r, z);
    if (kind == Preconditioner::jacobi)
      return pointwise::divide.run(ctx, r, diagonal.broadcast(r.rows, r.cols), z);
    const Operand both = transposed ? in_row_order(ctx, factors.transposed()) : factors;
    solve_triangle(ctx, both, Triangle::lower, transposed ? Diagonal::stored : Diagonal::unit, r,
                   z);
    solve_triangle(ctx, both, Triangle::upper, transposed ? Diagonal::unit : Diagonal::stored, z,
                   z);
  }

  Preconditioner kind = Preconditioner::none;
  Operand factors;
  Array diagonal;
};

}  // namespace

std::shared_ptr<const Preconditioning> make_preconditioner(const char* op,
                                                           const LinearSystem& system,
                                                           const Operand& a,
                                                           const SolveOptions& options) {
  const VectorSpace& space = system.space;
  if (!system.is_finite) fail_iteration(op, "the matrix holds NaN or infinity", options.method);
  const auto made = std::make_shared<Factored>();
  made->kind = options.preconditioner;
  if (made->kind == Preconditioner::none) return made;
  made->factors = in_row_order(space.ctx, a);
  if (made->kind == Preconditioner::ilu) made->factors = incomplete_lu(space.ctx, made->factors);
  if (const auto row = space.first_coordinate(first_bad_pivot(space.ctx, made->factors))) {
    fail_iteration(
        op,
        join(made->kind == Preconditioner::ilu ? "ILU" : "Jacobi", " has a zero pivot in row ",
             *row, ", so it needs another preconditioner or order of rows"),
        options.method);
  }
  made->diagonal = diagonal_of(space.ctx, made->factors);
  made->pivot_ratio = space.largest(space.quotient(system.row_sizes, made->diagonal));
  return made;
}

}  // namespace spadix::detail
