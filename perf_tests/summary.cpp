#include "summary.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>

namespace perf {
namespace {

double median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
}

}  // namespace

bool Summary::ReportContext(const Context& context) {
  PrintBasicContext(&GetOutputStream(), context);
  return true;
}

void Summary::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    if (run.run_type != Run::RT_Iteration) continue;
    const std::string& name = run.run_name.function_name;
    const std::size_t first = name.find('/');
    const std::size_t last = name.rfind('/');
    ops_[name.substr(0, first)][name.substr(first + 1, last - first - 1)][name.substr(last + 1)]
        .push_back(run.GetAdjustedRealTime());
  }
  GetErrorStream() << '.' << std::flush;
}

void Summary::Finalize() {
  GetErrorStream() << '\n';
  std::ostream& out = GetOutputStream();
  std::ostringstream means;
  out << std::fixed << std::left << std::setw(44) << "median ms" << std::right << std::setw(10)
      << "spadix" << std::setw(16) << "kokkos_kernels" << std::setw(10) << "speed-up" << '\n';
  for (const auto& [op, cases] : ops_) {
    std::vector<double> ratios;
    for (const auto& [name, times] : cases) {
      if (times.count("spadix") == 0) continue;
      const double ours = median(times.at("spadix"));
      out << std::left << std::setw(18) << op << std::setw(26) << name << std::right
          << std::setprecision(3) << std::setw(10) << ours;
      if (const auto peer = times.find("kokkos_kernels"); peer != times.end()) {
        ratios.push_back(median(peer->second) / ours);
        out << std::setw(16) << median(peer->second) << std::setprecision(2) << std::setw(10)
            << ratios.back();
      }
      out << '\n';
    }
    if (ratios.empty()) continue;
    double log_sum = 0;
    for (const double ratio : ratios) log_sum += std::log(ratio);
    means << std::fixed << std::setprecision(2) << op << ": "
          << std::exp(log_sum / static_cast<double>(ratios.size()))
          << "x Kokkos Kernels, as the geometric mean of " << ratios.size() << " cases; worst "
          << *std::min_element(ratios.begin(), ratios.end()) << "x\n";
  }
  out << means.str();
}

}  // namespace perf
