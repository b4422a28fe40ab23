#pragma once

#include <benchmark/benchmark.h>

#include <map>
#include <string>
#include <vector>

namespace perf {

/// Shows progress, then a table of median times and the geometric means of the speed-ups. It reads
/// benchmarks named op/matrix/columns/library.
class Summary : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override;

 private:
  using Times = std::map<std::string, std::vector<double>>;  // milliseconds, by library
  std::map<std::string, std::map<std::string, Times>> ops_;  // by op, then matrix/columns
};

}  // namespace perf
