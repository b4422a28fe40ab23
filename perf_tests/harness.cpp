#include "harness.hpp"

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <iostream>

namespace perf {

bool Medians::ReportContext(const Context& context) {
  PrintBasicContext(&GetOutputStream(), context);
  return true;
}

void Medians::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    if (run.run_type == Run::RT_Iteration)
      times_[run.run_name.function_name].push_back(run.GetAdjustedRealTime());
  }
  GetErrorStream() << '.' << std::flush;
}

std::map<std::string, double> Medians::medians() const {
  std::map<std::string, double> all;
  for (const auto& [name, runs] : times_) {
    std::vector<double> times = runs;
    std::sort(times.begin(), times.end());
    all[name] = (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
  }
  return all;
}

int run_benchmarks(int argc, char** argv, const char* usage, bool takes_arguments,
                   const std::function<void(const std::vector<std::string>&)>& body) {
  // Flags on the command line come later, and so win over these.
  std::vector<std::string> words{argv[0], "--benchmark_repetitions=7", "--benchmark_min_time=0.05",
                                 "--benchmark_enable_random_interleaving=true"};
  words.insert(words.end(), argv + 1, argv + argc);
  std::vector<char*> pointers;
  pointers.reserve(words.size());
  for (std::string& word : words) pointers.push_back(word.data());
  int count = static_cast<int>(pointers.size());
  static const char* const text = usage;
  benchmark::Initialize(&count, pointers.data(), [] { std::cout << text; });
  if ((count > 1) != takes_arguments) {
    std::cerr << usage;
    return 2;
  }

  const Kokkos::ScopeGuard kokkos;
  using Exec = Kokkos::DefaultExecutionSpace;
  benchmark::AddCustomContext("execution_space", Exec::name());
  benchmark::AddCustomContext("threads", std::to_string(Exec().concurrency()));
  benchmark::AddCustomContext("kokkos_version", std::to_string(KOKKOS_VERSION));
  benchmark::AddCustomContext("compiler", __VERSION__);
  int status = 0;
  try {
    body({pointers.begin() + 1, pointers.begin() + count});
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    status = 1;
  }
  benchmark::ClearRegisteredBenchmarks();  // they hold views, which must go before Kokkos does
  return status;
}

}  // namespace perf
