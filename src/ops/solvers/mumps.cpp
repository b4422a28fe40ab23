#ifdef SPADIX_HAS_MUMPS

#include <dmumps_c.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <mutex>
#include <new>
#include <spadix/ops/solvers/factor_memory.hpp>
#include <spadix/ops/solvers/mumps.hpp>

// The names that cmake/mumps.cmake leaves visible. It has checked that the complex solver's
// structure differs only in the types that its pointers point to.
extern "C" void spadix_dmumps_c(DMUMPS_STRUC_C*);
#ifdef SPADIX_HAS_COMPLEX_MUMPS
extern "C" void spadix_zmumps_c(DMUMPS_STRUC_C*);
#endif

namespace spadix::detail {
namespace {

enum class MumpsJob { start = -1, end = -2, plan = 1, factor = 2, solve = 3 };

constexpr int mumps_allocation_failed = -13;

#ifdef SPADIX_HAS_COMPLEX_MUMPS
constexpr void (*complex_mumps)(DMUMPS_STRUC_C*) = spadix_zmumps_c;
constexpr bool has_complex_mumps = true;
#else
constexpr void (*complex_mumps)(DMUMPS_STRUC_C*) = nullptr;
constexpr bool has_complex_mumps = false;
#endif

/// MUMPS writes a count that may exceed 32 bits as minus its millions.
double from_millions(int count) { return count < 0 ? -1e6 * count : count; }

}  // namespace

struct Mumps::State {
  // Numbered from 1, as in MUMPS' manual.
  int& icntl(int k) { return id.icntl[k - 1]; }
  int infog(int k) const { return id.infog[k - 1]; }

  int run(MumpsJob job) {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    id.job = static_cast<int>(job);
    (has_complex_mumps && parts == 2 ? complex_mumps : spadix_dmumps_c)(&id);
    return std::min(infog(1), 0);  // the others are warnings
  }

  DMUMPS_STRUC_C id{};
  int parts = 1;  // the doubles of a number
  int scaling = 0;
  double flops = 0;
  double bytes = 0;
  double workspace = 0;  // in numbers
  // It is ours, because MUMPS before 5.6 cannot free the factors and keep the plan.
  FactorMemory factors;
};

bool Mumps::takes_complex() { return has_complex_mumps; }

Mumps::Mumps(const MumpsPattern& pattern) : state_(std::make_unique<State>()) {
  DMUMPS_STRUC_C& id = state_->id;
  state_->parts = pattern.is_complex ? 2 : 1;
  id.sym = pattern.is_symmetric ? 2 : 0;  // not 1, for definite ones, so that one plan serves both
  id.par = 1;
  id.comm_fortran = -987654;  // its own stand-in for MPI_COMM_WORLD
  if (state_->run(MumpsJob::start) != 0) throw std::bad_alloc();
  for (const int output : {1, 2, 3, 4}) state_->icntl(output) = 0;
  id.n = pattern.order;
  id.nnz = static_cast<Offset>(pattern.rows.size());
  id.irn = const_cast<Index*>(pattern.rows.data());
  id.jcn = const_cast<Index*>(pattern.columns.data());
}

Mumps::~Mumps() { state_->run(MumpsJob::end); }

int Mumps::plan(const MumpsRecipe& recipe, const double* values) {
  State& s = *state_;
  const bool reads_values = values != nullptr;
  const bool is_given = !recipe.turns.empty() && !reads_values;
  s.id.a = const_cast<double*>(values);
  s.id.perm_in = const_cast<Index*>(recipe.turns.data());
  s.icntl(6) = reads_values ? 5 : recipe.fills_diagonal ? 1 : 0;  // the exchange of columns
  s.icntl(7) = is_given ? 1 : recipe.has_dense_rows ? 6 : 2;      // the ordering: QAMD, or AMF
  s.icntl(8) = s.scaling = reads_values ? 77 : 7;                 // rows and columns are scaled
  s.icntl(12) = reads_values ? 2 : 1;  // 2 x 2 pivots are planned, or not
  s.icntl(14) = 0;                     // no spare room in the estimates
  if (recipe.merging > 0) s.id.keep[0] = recipe.merging;
  const int code = s.run(MumpsJob::plan);
  s.flops = s.id.rinfog[0];
  s.workspace = from_millions(s.id.info[7]);
  s.bytes = std::max(1e6 * s.infog(16), s.workspace * s.parts * sizeof(double));
  return code;
}

double Mumps::planned_flops() const { return state_->flops; }
double Mumps::planned_bytes() const { return state_->bytes; }

std::vector<Index> Mumps::planned_turns() const {
  return {state_->id.sym_perm, state_->id.sym_perm + state_->id.n};
}

void Mumps::find_determinant(bool is_wanted) { state_->icntl(33) = is_wanted ? 1 : 0; }

double Mumps::log_determinant() const {
  return std::log(std::abs(state_->id.rinfog[11])) + std::log(2.0) * state_->infog(34);
}

int Mumps::factor(const double* values, double room, bool pivots) {
  State& s = *state_;
  const double count = room * s.workspace + 1e4;
  s.id.lwk_user = static_cast<int>(count < max_extent ? count : -std::ceil(count / 1e6));
  s.factors.reset();
  s.factors = allocate_factors(static_cast<std::size_t>(s.parts * from_millions(s.id.lwk_user)));
  if (!s.factors) return mumps_allocation_failed;
  s.id.wk_user = s.factors.get();
  s.id.a = const_cast<double*>(values);
  s.icntl(14) = static_cast<int>(std::min(100 * room, 1e6));  // in percent, for the indices
  s.icntl(8) = pivots ? s.scaling : 0;
  // A pivot's least size beside its column. The default of 0.01 can cost an LU ten digits.
  s.id.cntl[0] = !pivots ? 0 : s.id.sym == 0 ? 0.1 : 0.01;
  // Rows of zeros are noted as they arise, or they would all be put off to one dense front.
  s.icntl(24) = pivots ? 1 : 0;
  s.id.cntl[2] = -1e-200;
  const int code = s.run(MumpsJob::factor);
  return code == 0 && s.infog(28) > 0 ? singular_values : code;
}

bool Mumps::is_positive_definite() const {
  return state_->parts == 1 && state_->id.sym != 0 && negative_pivots() == 0;
}

Offset Mumps::negative_pivots() const { return state_->infog(12); }

std::optional<Index> Mumps::zero_pivot() const {
  if (state_->infog(28) <= 0 || state_->id.pivnul_list == nullptr) return std::nullopt;
  return state_->id.pivnul_list[0] - 1;
}

int Mumps::solve(bool transposed, double* columns, Index count) {
  State& s = *state_;
  s.icntl(9) = transposed ? 0 : 1;
  s.id.rhs = columns;
  s.id.nrhs = count;
  s.id.lrhs = s.id.n;
  return s.run(MumpsJob::solve);
}

int Mumps::invert(std::vector<Index> starts, std::vector<Index> rows, double* entries) {
  State& s = *state_;
  s.id.nrhs = s.id.n;
  s.id.nz_rhs = static_cast<int>(rows.size());
  s.id.irhs_ptr = starts.data();
  s.id.irhs_sparse = rows.data();
  s.id.rhs_sparse = entries;
  s.id.rhs = nullptr;
  s.icntl(9) = 1;
  s.icntl(30) = 1;
  const int code = s.run(MumpsJob::solve);
  s.icntl(30) = 0;
  s.id.nz_rhs = 0;
  s.id.irhs_ptr = s.id.irhs_sparse = nullptr;
  s.id.rhs_sparse = nullptr;
  return code;
}

void Mumps::drop_factors() { state_->factors.reset(); }

}  // namespace spadix::detail

#endif
