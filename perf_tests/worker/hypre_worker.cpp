// Runs hypre's CG with BoomerAMG for perf_tests/compare, on the ranks that mpiexec starts. Rank 0
// reads the commands that driver/workers.py lists, and answers them.
#include <HYPRE.h>
#include <HYPRE_parcsr_ls.h>
#include <mpi.h>

#include <array>
#include <chrono>
#include <fstream>
#include <iostream>
#include <numeric>
#include <optional>
#include <sstream>
#include <thread>

#include "systems.hpp"

namespace perf {
namespace {

/// The rest is hypre's default: HMIS, extended+i interpolation of 4 entries, l1 Gauss-Seidel.
struct Setting {
  const char* name;
  int aggressive_levels;
  int aggressive_interpolation;
};
constexpr int multipass = 4;
constexpr int two_stage = 5;
constexpr std::array<Setting, 3> settings{
    {{"default", 0, multipass}, {"aggressive", 1, multipass}, {"two_stage", 1, two_stage}}};

int own_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int ranks() {
  int count = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &count);
  return count;
}

/// A system in hypre's own format, with a block of rows on each rank.
class Problem {
 public:
  explicit Problem(const System& s) {
    for (std::int64_t rank = 0; rank <= ranks(); ++rank)
      starts_.push_back(static_cast<int>(s.rows() * rank / ranks()));
    const int first = starts_[own_rank()], end = starts_[own_rank() + 1];
    std::vector<HYPRE_Int> lengths;
    for (int i = first; i < end; ++i) {
      rows_.push_back(i);
      lengths.push_back(static_cast<HYPRE_Int>(s.offsets[i + 1] - s.offsets[i]));
    }
    const std::vector<HYPRE_BigInt> columns(s.columns.begin() + s.offsets[first],
                                            s.columns.begin() + s.offsets[end]);
    HYPRE_IJMatrixCreate(MPI_COMM_WORLD, first, end - 1, first, end - 1, &a_);
    HYPRE_IJMatrixSetObjectType(a_, HYPRE_PARCSR);
    HYPRE_IJMatrixSetRowSizes(a_, lengths.data());
    HYPRE_IJMatrixInitialize(a_);
    HYPRE_IJMatrixSetValues(a_, end - first, lengths.data(), rows_.data(), columns.data(),
                            s.values.data() + s.offsets[first]);
    HYPRE_IJMatrixAssemble(a_);
    for (HYPRE_IJVector* vector : {&b_, &x_}) {
      HYPRE_IJVectorCreate(MPI_COMM_WORLD, first, end - 1, vector);
      HYPRE_IJVectorSetObjectType(*vector, HYPRE_PARCSR);
      HYPRE_IJVectorInitialize(*vector);
      HYPRE_IJVectorAssemble(*vector);
    }
    HYPRE_ParVectorSetConstantValues(object_of(b_), 1);
  }
  ~Problem() {
    HYPRE_IJMatrixDestroy(a_);
    HYPRE_IJVectorDestroy(b_);
    HYPRE_IJVectorDestroy(x_);
  }
  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;

  /// Sets up and solves, and returns the iterations. The driver judges the solution.
  HYPRE_Int solve(const Setting& setting) const {
    HYPRE_Solver amg = nullptr;
    HYPRE_BoomerAMGCreate(&amg);
    HYPRE_BoomerAMGSetMaxIter(amg, 1);
    HYPRE_BoomerAMGSetTol(amg, 0);
    HYPRE_BoomerAMGSetKeepTranspose(amg, 1);
    HYPRE_BoomerAMGSetAggNumLevels(amg, setting.aggressive_levels);
    HYPRE_BoomerAMGSetAggInterpType(amg, setting.aggressive_interpolation);
    HYPRE_Solver cg = nullptr;
    HYPRE_ParCSRPCGCreate(MPI_COMM_WORLD, &cg);
    HYPRE_ParCSRPCGSetTol(cg, solve_tolerance);
    HYPRE_ParCSRPCGSetTwoNorm(cg, 1);
    HYPRE_ParCSRPCGSetPrecond(cg, HYPRE_BoomerAMGSolve, HYPRE_BoomerAMGSetup, amg);

    void* object = nullptr;
    HYPRE_IJMatrixGetObject(a_, &object);
    auto* const a = static_cast<HYPRE_ParCSRMatrix>(object);
    HYPRE_ParVectorSetConstantValues(object_of(x_), 0);
    HYPRE_ParCSRPCGSetup(cg, a, object_of(b_), object_of(x_));
    HYPRE_ParCSRPCGSolve(cg, a, object_of(b_), object_of(x_));
    HYPRE_Int iterations = 0;
    HYPRE_ParCSRPCGGetNumIterations(cg, &iterations);
    HYPRE_ParCSRPCGDestroy(cg);
    HYPRE_BoomerAMGDestroy(amg);
    return iterations;
  }

  /// Whole on rank 0.
  std::vector<double> solution() const {
    const int count = static_cast<int>(rows_.size());
    std::vector<double> own(count), whole(starts_.back());
    HYPRE_IJVectorGetValues(x_, count, rows_.data(), own.data());
    std::vector<int> counts(starts_.size());
    std::adjacent_difference(starts_.begin(), starts_.end(), counts.begin());
    MPI_Gatherv(own.data(), count, MPI_DOUBLE, whole.data(), counts.data() + 1, starts_.data(),
                MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return whole;
  }

 private:
  static HYPRE_ParVector object_of(HYPRE_IJVector vector) {
    void* object = nullptr;
    HYPRE_IJVectorGetObject(vector, &object);
    return static_cast<HYPRE_ParVector>(object);
  }

  std::vector<int> starts_;
  std::vector<HYPRE_BigInt> rows_;
  HYPRE_IJMatrix a_ = nullptr;
  HYPRE_IJVector b_ = nullptr;
  HYPRE_IJVector x_ = nullptr;
};

class Worker {
 public:
  std::string answer(const std::string& line) {
    std::istringstream words(line);
    std::ostringstream reply;
    std::string command;
    words >> command;
    if (command == "describe") {
      reply << R"({"hypre": ")" HYPRE_RELEASE_VERSION R"(", "hypre_ranks": )" << ranks() << '}';
    } else if (command == "case") {
      std::string work, source;
      std::getline(words >> work >> source >> std::ws, folder_);
      if (work != "solve") return "[]";
      problem_.emplace(make_system(source));
      for (const Setting& setting : settings)
        reply << (&setting == settings.data() ? "[" : ", ") << "\"hypre/" << setting.name << '"';
      reply << ']';
    } else if (problem_ && (command == "prepare" || command == "time")) {
      std::size_t route = 0;
      double least = 0;
      words >> route >> least;
      const double seconds = seconds_per_solve(*problem_, settings.at(route), least);
      if (command == "time") {
        reply << seconds;
      } else {
        save(problem_->solution());
        reply << R"({"first": )" << seconds << R"(, "iterations": )" << iterations_ << '}';
      }
    } else {
      throw std::runtime_error("unexpected command '" + command + "'");
    }
    return reply.str();
  }

 private:
  double seconds_per_solve(const Problem& problem, const Setting& setting, double least) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int calls = 1;; ++calls) {
      iterations_ = problem.solve(setting);
      double seconds = MPI_Wtime() - start;
      MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
      if (seconds >= least) return seconds / calls;
    }
  }

  void save(const std::vector<double>& x) const {
    if (own_rank() != 0) return;
    std::ofstream file(folder_ + "/found.x", std::ios::binary);
    const auto bytes = static_cast<std::streamsize>(x.size() * sizeof(double));
    if (!file.write(reinterpret_cast<const char*>(x.data()), bytes).flush())
      throw std::runtime_error("cannot write to " + folder_ + "; TMPDIR moves it");
  }

  std::optional<Problem> problem_;
  std::string folder_;
  HYPRE_Int iterations_ = 0;
};

/// Empty at the end of the input. The ranks sleep while they wait, as other libraries are timed
/// then.
std::string next_command() {
  std::string line;
  if (own_rank() == 0) std::getline(std::cin, line);
  int size = static_cast<int>(line.size());
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibcast(&size, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
  for (int is_done = 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), is_done == 0;)
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  line.resize(size);
  MPI_Bcast(line.data(), size, MPI_CHAR, 0, MPI_COMM_WORLD);
  return line;
}

void serve() {
  Worker worker;
  for (std::string line; !(line = next_command()).empty();) {
    const std::string reply = worker.answer(line);
    if (own_rank() == 0) std::cout << "ok " << reply << std::endl;
  }
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  HYPRE_Init();
  try {
    perf::serve();
  } catch (const std::exception& error) {
    std::cout << "error " << error.what() << std::endl;
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  HYPRE_Finalize();
  MPI_Finalize();
}
