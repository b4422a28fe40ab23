#include "summary.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>

namespace perf {

void Summary::Finalize() {
  // By op, then matrix/columns, then library.
  std::map<std::string, std::map<std::string, std::map<std::string, double>>> ops;
  for (const auto& [name, ms] : medians()) {
    const std::size_t first = name.find('/');
    const std::size_t last = name.rfind('/');
    ops[name.substr(0, first)][name.substr(first + 1, last - first - 1)][name.substr(last + 1)] =
        ms;
  }

  GetErrorStream() << '\n';
  std::ostream& out = GetOutputStream();
  std::ostringstream means;
  out << std::fixed << std::left << std::setw(44) << "median ms" << std::right << std::setw(10)
      << "spadix" << std::setw(16) << "kokkos_kernels" << std::setw(10) << "speed-up" << '\n';
  for (const auto& [op, cases] : ops) {
    std::vector<double> ratios;
    for (const auto& [name, times] : cases) {
      if (times.count("spadix") == 0) continue;
      const double ours = times.at("spadix");
      out << std::left << std::setw(18) << op << std::setw(26) << name << std::right
          << std::setprecision(3) << std::setw(10) << ours;
      if (const auto peer = times.find("kokkos_kernels"); peer != times.end()) {
        ratios.push_back(peer->second / ours);
        out << std::setw(16) << peer->second << std::setprecision(2) << std::setw(10)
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
