// A training step on 1,000 rows of an embedding, for a small and a large table. docs/performance.md
// describes the method.
#include <benchmark/benchmark.h>

#include <random>
#include <spadix/spadix.hpp>

#include "harness.hpp"

namespace perf {
namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Dense = spadix::Dense<float>;
using spadix::Expr;

constexpr int batch = 1000;
constexpr int width = 32;

/// Looks up new random rows on each step, takes their gradient as a Hybrid, and applies RMSprop.
class Trainer {
 public:
  explicit Trainer(int rows)
      : table_("table", rows, width), rmsprop_(Exec(), {}, table_), any_row_(0, rows - 1) {
    Kokkos::deep_copy(table_, 1.0F);
  }

  void run(benchmark::State& state) {
    const Kokkos::View<int*> indices("indices", batch);
    const auto host = Kokkos::create_mirror_view(indices);
    const auto loss = spadix::value_and_grad(
        Exec(), [&](const Expr& table) { return mean(square(take_rows(table, indices) - 0.5)); });
    for ([[maybe_unused]] auto iteration : state) {
      std::generate_n(host.data(), batch, [&] { return any_row_(random_); });
      Kokkos::deep_copy(indices, host);
      rmsprop_.step(std::get<1>(loss(spadix::gradient_as<spadix::Hybrid<float>>(table_))));
      Kokkos::fence();
    }
  }

 private:
  Dense table_;
  spadix::Rmsprop rmsprop_;
  std::mt19937 random_;
  std::uniform_int_distribution<int> any_row_;
};

class Ratio : public Medians {
  void Finalize() override {
    GetErrorStream() << '\n';
    const auto times = medians();
    for (const auto& [name, ms] : times) GetOutputStream() << name << ": " << ms << " ms a step\n";
    if (times.size() == 2)
      GetOutputStream() << "large / small: " << times.begin()->second / times.rbegin()->second
                        << '\n';
  }
};

void run() {
  Trainer small(100'000);
  Trainer large(10'000'000);
  for (const auto& entry :
       {std::pair{"small, 100,000 rows", &small}, std::pair{"large, 10,000,000 rows", &large}}) {
    benchmark::RegisterBenchmark(
        entry.first, [trainer = entry.second](benchmark::State& state) { trainer->run(state); })
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  }
  Ratio ratio;
  benchmark::RunSpecifiedBenchmarks(&ratio);
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  return perf::run_benchmarks(argc, argv, "Usage: embedding [--benchmark_...]\nIt needs 2.6 GB.\n",
                              false,
                              [](const std::vector<std::string>& /*arguments*/) { perf::run(); });
}
