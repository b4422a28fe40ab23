#include <spadix/dist/boomer_amg.hpp>
#include <spadix/ops/solvers/linear_system.hpp>

#ifdef SPADIX_HAS_HYPRE

#include <HYPRE.h>
#include <HYPRE_parcsr_ls.h>

#include <limits>
#include <spadix/dist/environment.hpp>
#include <spadix/formats/structure/reformat.hpp>

namespace spadix::detail {
namespace {

/// Around any calls of hypre, which the application may use too. It is started if need be and never
/// finalized, and its one global error flag is left as it was.
class HypreScope {
 public:
  HypreScope() { HYPRE_Init(); }
  ~HypreScope() { HYPRE_ClearError(errors()); }
  HypreScope(const HypreScope&) = delete;
  HypreScope& operator=(const HypreScope&) = delete;

  HYPRE_Int errors() const { return HYPRE_GetError() & ~before_; }

 private:
  HYPRE_Int before_ = HYPRE_GetError();
};

/// By rows, on the host.
std::vector<double> doubles_of(const Context& ctx, const Array& x) {
  const Array wide = x.type == ScalarType::float64 ? contiguous(ctx, x) : in_double(ctx, x);
  return ctx.read(wide.as<const double>(), wide.size());
}

class BoomerAmg final : public Preconditioning {
 public:
  explicit BoomerAmg(const Halo& halo)
      : group_(halo.group),
        first_(static_cast<HYPRE_BigInt>(halo.first_row)),
        count_(static_cast<HYPRE_Int>(halo.own_rows)) {}
  BoomerAmg(const BoomerAmg&) = delete;
  BoomerAmg& operator=(const BoomerAmg&) = delete;

  ~BoomerAmg() override {
    if (why_mpi_is_barred() != nullptr) return;  // the solver has a communicator to free
    const HypreScope scope;
    if (solver_ != nullptr) HYPRE_BoomerAMGDestroy(solver_);
    if (matrix_ != nullptr) HYPRE_IJMatrixDestroy(matrix_);
    if (r_ != nullptr) HYPRE_IJVectorDestroy(r_);
    if (z_ != nullptr) HYPRE_IJVectorDestroy(z_);
  }

  void set_matrix(const Context& ctx, const Halo& halo, const Array& values, bool transposed) {
    const std::vector<Offset> global = ctx.read(halo.global_columns.get(), halo.pattern.cols());
    // The rows of A^T that this rank has entries in are its local columns.
    const auto groups = row_groups(ctx, transposed ? halo.pattern.flipped() : halo.pattern);
    const Offset lines = transposed ? halo.pattern.cols() : halo.own_rows;
    const std::vector<Offset> offsets = ctx.read(groups->offsets.get(), lines + 1);
    std::vector<HYPRE_BigInt> rows;
    std::vector<HYPRE_Int> lengths;
    for (Offset i = 0; i < lines; ++i) {
      rows.push_back(static_cast<HYPRE_BigInt>(transposed ? global[i] : first_ + i));
      lengths.push_back(static_cast<HYPRE_Int>(offsets[i + 1] - offsets[i]));
    }
    std::vector<HYPRE_BigInt> columns;
    columns.reserve(groups->entries);
    for (const Index j : ctx.read(groups->columns.get(), groups->entries))
      columns.push_back(static_cast<HYPRE_BigInt>(transposed ? first_ + j : global[j]));
    const Operand whole{halo.pattern, values};
    const std::vector<double> entries =
        doubles_of(ctx, transposed ? in_row_order(ctx, whole.transposed()).values : values);

    HYPRE_IJMatrixCreate(group_->comm_for_libraries(), first_, last(), first_, last(), &matrix_);
    HYPRE_IJMatrixSetObjectType(matrix_, HYPRE_PARCSR);
    if (count_ > 0) HYPRE_IJMatrixSetRowSizes(matrix_, &lengths[transposed ? halo.lower : 0]);
    HYPRE_IJMatrixInitialize(matrix_);
    // Adding is the one way to write to another rank's rows.
    if (!entries.empty()) {
      HYPRE_IJMatrixAddToValues(matrix_, static_cast<HYPRE_Int>(lines), lengths.data(), rows.data(),
                                columns.data(), entries.data());
    }
    HYPRE_IJMatrixAssemble(matrix_);
  }

  void coarsen(int block_size) {
    for (HYPRE_IJVector* vector : {&r_, &z_}) {
      HYPRE_IJVectorCreate(group_->comm_for_libraries(), first_, last(), vector);
      HYPRE_IJVectorSetObjectType(*vector, HYPRE_PARCSR);
      HYPRE_IJVectorInitialize(*vector);
      HYPRE_IJVectorAssemble(*vector);
    }
    HYPRE_BoomerAMGCreate(&solver_);
    HYPRE_BoomerAMGSetTol(solver_, 0);
    HYPRE_BoomerAMGSetMaxIter(solver_, 1);
    HYPRE_BoomerAMGSetNumFunctions(solver_, block_size);
    // Scaled Gauss-Seidel: forward on the way down and backward on the way up. The symmetric kind
    // stands in for elimination where the coarsening stops early.
    enum Sweep : HYPRE_Int { symmetric = 8, forward = 13, backward = 14 };
    enum Leg : HYPRE_Int { down = 1, up = 2 };
    HYPRE_BoomerAMGSetRelaxType(solver_, symmetric);
    HYPRE_BoomerAMGSetCycleRelaxType(solver_, forward, down);
    HYPRE_BoomerAMGSetCycleRelaxType(solver_, backward, up);
    HYPRE_BoomerAMGSetup(solver_, matrix(), parallel(r_), parallel(z_));
  }

  void apply(const Context& ctx, bool /*transposed*/, const Array& r,
             const Array& z) const override {
    const HypreScope scope;
    std::vector<double> columns = doubles_of(ctx, r.transposed());
    for (Offset j = 0; j < r.cols; ++j) {
      double* column = columns.data() + j * count_;
      HYPRE_IJVectorSetValues(r_, count_, nullptr, column);
      HYPRE_ParVectorSetConstantValues(parallel(z_), 0);
      HYPRE_BoomerAMGSolve(solver_, matrix(), parallel(r_), parallel(z_));
      HYPRE_IJVectorGetValues(z_, count_, nullptr, column);
    }
    const Array wide =
        scratch_array(ctx, "spadix::dist::cycle", ScalarType::float64, z.cols, z.rows);
    ctx.upload(wide.data, columns.data(), wide.bytes());
    copy(ctx, wide.transposed(), z);
  }

 private:
  HYPRE_BigInt last() const { return first_ + count_ - 1; }

  HYPRE_ParCSRMatrix matrix() const {
    void* object = nullptr;
    HYPRE_IJMatrixGetObject(matrix_, &object);
    return static_cast<HYPRE_ParCSRMatrix>(object);
  }
  static HYPRE_ParVector parallel(HYPRE_IJVector vector) {
    void* object = nullptr;
    HYPRE_IJVectorGetObject(vector, &object);
    return static_cast<HYPRE_ParVector>(object);
  }

  std::shared_ptr<Group> group_;
  HYPRE_BigInt first_;
  HYPRE_Int count_;
  HYPRE_IJMatrix matrix_ = nullptr;
  HYPRE_IJVector r_ = nullptr;
  HYPRE_IJVector z_ = nullptr;
  HYPRE_Solver solver_ = nullptr;
};

}  // namespace

void check_boomer_amg(const char* op, Offset rows, Offset own_entries,
                      const SolveOptions& options) {
  constexpr auto most_rows = std::numeric_limits<HYPRE_BigInt>::max();
  constexpr auto most_entries = std::numeric_limits<HYPRE_Int>::max();
  if (rows >= most_rows) {
    fail(op, "A has ", rows, " rows, but this hypre numbers fewer than ", most_rows,
         ": build spadix with a hypre that has 64-bit indices, or use another preconditioner");
  }
  if (own_entries >= most_entries) {
    fail(op, "the rank has ", own_entries, " entries, but this hypre takes fewer than ",
         most_entries, ": use more ranks, or another preconditioner");
  }
  if (options.block_size < 1 || rows % options.block_size != 0)
    fail(op, "block_size is ", options.block_size, ", but it must be positive and divide A's ",
         rows, " rows");
  if (near_null_vectors(options.near_null_space).values.cols > 0) {
    fail(op, "multigrid on several ranks is hypre's BoomerAMG, which coarsens each unknown of a ",
         "node apart and takes no near_null_space: leave that out, and keep block_size");
  }
}

std::shared_ptr<const Preconditioning> make_boomer_amg(const Context& ctx, const char* op,
                                                       const Halo& halo, const Array& values,
                                                       bool transposed, int block_size) {
  const Region region("spadix::dist::boomer_amg");
  const HypreScope scope;
  const auto amg = std::make_shared<BoomerAmg>(halo);
  const auto require_success = [&] {
    const double code = halo.group->largest(static_cast<double>(scope.errors()));
    if (code == 0) return;
    throw SolveFailure(join("spadix::", op, ": hypre's BoomerAMG cannot be set up for this matrix ",
                            "(its error ", code, "), so it needs another preconditioner"));
  };
  amg->set_matrix(ctx, halo, values, transposed);
  require_success();
  amg->coarsen(block_size);
  require_success();
  return amg;
}

}  // namespace spadix::detail

#else

namespace spadix::detail {
namespace {

std::string needs_hypre(const char* op) {
  return join(
      "spadix::", op, ": Preconditioner::amg on several ranks needs hypre, and this spadix ",
      "was built without it: configure with SPADIX_ENABLE_HYPRE, or use another preconditioner");
}

}  // namespace

void check_boomer_amg(const char* op, Offset, Offset, const SolveOptions&) {
  throw Error(needs_hypre(op));
}

std::shared_ptr<const Preconditioning> make_boomer_amg(const Context&, const char* op, const Halo&,
                                                       const Array&, bool, int) {
  throw SolveFailure(needs_hypre(op));
}

}  // namespace spadix::detail

#endif
