// What the benchmarks share: interleaved repetitions, and their medians.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace perf {

/// Shows the machine and progress. A subclass reports the results in Finalize.
class Medians : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;

 protected:
  /// Milliseconds, by the benchmark's name.
  std::map<std::string, double> medians() const;

 private:
  std::map<std::string, std::vector<double>> times_;
};

/// Takes out Google Benchmark's flags, and runs `body` on the other arguments with Kokkos
/// initialized. Returns the exit status.
int run_benchmarks(int argc, char** argv, const char* usage, bool takes_arguments,
                   const std::function<void(const std::vector<std::string>&)>& body);

}  // namespace perf
