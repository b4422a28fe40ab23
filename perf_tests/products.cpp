// The sparse products in float, beside Kokkos Kernels. docs/performance.md describes the method.
#include <benchmark/benchmark.h>

#include <Kokkos_Random.hpp>
#include <filesystem>
#include <spadix/spadix.hpp>

#include "kokkos_kernels.hpp"
#include "summary.hpp"

namespace perf {
namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Sparse = spadix::Csr<float>;
using Dense = spadix::Dense<float>;
using spadix::Expr;

constexpr std::array suite = {"bcsstk16",   "af23560",     "cage11",
                              "usroads-48", "blogcatalog", "musae-github",
                              "kos",        "20ng",        "dlmc-transformer-95"};
constexpr std::array widths = {16, 64, 128};

template <class View>
View randomized(const View& view) {
  Kokkos::fill_random(view, Kokkos::Random_XorShift64_Pool<Exec>(2026), 0.1F, 1.0F);
  return view;
}

Dense random_dense(std::int64_t rows, std::int64_t cols) {
  return randomized(Dense("operand", rows, cols));
}

/// Times `call` after one run that warms the caches and does any set-up.
template <class Call>
void measure(benchmark::State& state, const Call& call) {
  call();
  Kokkos::fence();
  for ([[maybe_unused]] auto iteration : state) {
    call();
    Kokkos::fence();
  }
}

template <class Body>
void add(const std::string& op, const std::string& matrix, int width, const std::string& library,
         const Body& body) {
  const std::string name = op + "/" + matrix + "/" + std::to_string(width) + "/" + library;
  benchmark::RegisterBenchmark(name.c_str(), body)->UseRealTime()->Unit(benchmark::kMillisecond);
}

void require_agreement(const std::string& name, const Product& ours, const Product& theirs,
                       const Dense& x, std::int64_t rows) {
  const Dense y = random_dense(rows, static_cast<std::int64_t>(x.extent(1)));
  const Dense reference = random_dense(rows, static_cast<std::int64_t>(x.extent(1)));
  ours(x, y);
  theirs(x, reference);
  const auto error = spadix::evaluate<double>(Exec(), sum(square(Expr(y) - reference)));
  const auto scale = spadix::evaluate<double>(Exec(), sum(square(Expr(reference))));
  if (!(error <= 1e-10 * scale)) throw std::runtime_error(name + ": the two libraries disagree");
}

void add_product(const std::string& name, const Sparse& A, bool transposed) {
  const std::int64_t rows = transposed ? A.cols() : A.rows();
  const std::int64_t inner = transposed ? A.rows() : A.cols();
  const Product theirs = kokkos_kernels_product(A, transposed);
  const Product ours = [A, transposed](const Dense& x, const Dense& y) {
    if (transposed) {
      spadix::spmm(Exec(), 1, spadix::transposed(A), x, 0, y);
    } else {
      spadix::spmm(Exec(), 1, A, x, 0, y);
    }
  };
  for (const int width : widths) {
    require_agreement(name, ours, theirs, random_dense(inner, width), rows);
    for (const auto& entry : {std::pair{"spadix", ours}, std::pair{"kokkos_kernels", theirs}}) {
      add(transposed ? "transposed_spmm" : "spmm", name, width, entry.first,
          [=](benchmark::State& state) {
            const Dense x = random_dense(inner, width);
            const Dense y("y", rows, width);
            measure(state, [&] { entry.second(x, y); });
          });
    }
  }
}

void add_sampled(const std::string& name, const Sparse& A) {
  for (const int width : widths) {
    add("sddmm", name, width, "spadix", [=](benchmark::State& state) {
      const Dense u = random_dense(A.rows(), width);
      const Dense v = random_dense(A.cols(), width);
      const Sparse S = A.with_values(Kokkos::View<float*>("values", A.nnz()));
      measure(state, [&] { spadix::sddmm(Exec(), 1, u, v, 0, S); });
    });
  }
}

void run(const std::vector<std::string>& arguments) {
  for (const std::filesystem::path argument : arguments) {
    std::vector<std::filesystem::path> files{argument};
    if (std::filesystem::is_directory(argument)) {
      files.clear();
      for (const std::string name : suite) files.push_back(argument / (name + ".mtx.gz"));
    }
    for (const auto& file : files) {
      const auto A = spadix::read_matrix_market<Sparse>(Exec(), file);
      randomized(A.values());
      const std::string name = (file.extension() == ".gz" ? file.stem() : file).stem();
      add_product(name, A, false);
      add_product(name, A, true);
      add_sampled(name, A);
    }
  }
  Summary summary;
  benchmark::RunSpecifiedBenchmarks(&summary);
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  return perf::run_benchmarks(
      argc, argv,
      "Usage: products SUITE_FOLDER_OR_FILE... [--benchmark_...]\n"
      "A folder stands for the nine suite matrices in it, each as NAME.mtx.gz.\n",
      true, perf::run);
}
