#include <spadix/ops/solvers/dissection.hpp>

#ifdef SPADIX_HAS_METIS

#include <metis.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <numeric>

namespace spadix::detail {
namespace {

/// METIS seeds and draws from rand(), and puts back two signals' handlers without their flags. This
/// gives the program its own again.
class ProcessStateGuard {
 public:
  ProcessStateGuard() : generator_(initstate(1, spare_.data(), spare_.size())) {
    sigaction(SIGABRT, nullptr, &on_abort_);
    sigaction(SIGTERM, nullptr, &on_termination_);
  }
  ~ProcessStateGuard() {
    sigaction(SIGTERM, &on_termination_, nullptr);
    sigaction(SIGABRT, &on_abort_, nullptr);
    setstate(generator_);
  }
  ProcessStateGuard(const ProcessStateGuard&) = delete;
  ProcessStateGuard& operator=(const ProcessStateGuard&) = delete;

 private:
  alignas(std::int32_t) std::array<char, 128> spare_{};
  char* generator_;
  struct sigaction on_abort_ {};
  struct sigaction on_termination_ {};
};

/// The graph of A + A^T, without loops or repeats.
struct MetisGraph {
  explicit MetisGraph(const MumpsPattern& pattern) : starts(pattern.order + std::size_t{1}) {
    const auto for_edges = [&](const auto& visit) {
      for (std::size_t p = 0; p < pattern.rows.size(); ++p) {
        if (pattern.rows[p] == pattern.columns[p]) continue;
        visit(pattern.rows[p] - 1, pattern.columns[p] - 1);
        visit(pattern.columns[p] - 1, pattern.rows[p] - 1);
      }
    };
    for_edges([&](Index from, Index) { ++starts[from + 1]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<idx_t> ends = starts;
    std::vector<idx_t> all(starts.back());
    for_edges([&](Index from, Index to) { all[ends[from]++] = to; });
    for (Index i = 0; i < pattern.order; ++i) {
      const auto first = all.begin() + starts[i];
      const auto last = all.begin() + ends[i];
      std::sort(first, last);
      starts[i] = static_cast<idx_t>(neighbours.size());
      neighbours.insert(neighbours.end(), first, std::unique(first, last));
    }
    starts.back() = static_cast<idx_t>(neighbours.size());
  }

  std::vector<idx_t> starts;
  std::vector<idx_t> neighbours;
};

}  // namespace

std::vector<Index> nested_dissection(const MumpsPattern& pattern) {
  if (pattern.rows.size() > static_cast<std::size_t>(std::numeric_limits<idx_t>::max() / 2)) {
    return {};
  }
  MetisGraph graph(pattern);
  idx_t order = pattern.order;
  std::vector<idx_t> sequence(order);
  std::vector<idx_t> turns(order);
  {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    const ProcessStateGuard guard;
    if (METIS_NodeND(&order, graph.starts.data(), graph.neighbours.data(), nullptr, nullptr,
                     sequence.data(), turns.data()) != METIS_OK) {
      return {};
    }
  }
  for (idx_t& turn : turns) ++turn;
  return {turns.begin(), turns.end()};
}

}  // namespace spadix::detail

#else

std::vector<spadix::detail::Index> spadix::detail::nested_dissection(const MumpsPattern&) {
  return {};
}

#endif
