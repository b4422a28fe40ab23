#include "report.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>

#include "common/program.hpp"

namespace factorize {
namespace {

/// The indices of the `count` largest scores, largest first.
std::vector<std::size_t> largest(const std::vector<double>& scores, std::size_t count) {
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t a, std::size_t b) { return scores[a] > scores[b]; });
  order.resize(std::min(count, order.size()));
  return order;
}

}  // namespace

void print_topics(const spadix::Dense<float>& W, const spadix::Dense<float>& H,
                  const std::vector<std::string>& words) {
  constexpr std::size_t words_shown = 10;
  const auto w = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), W);
  const auto h = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), H);
  const std::size_t topics = h.extent(0);
  const std::size_t columns = h.extent(1);

  // The model expects usage[k] * h(k, j) occurrences of word j from topic k.
  std::vector<double> usage(topics);
  for (std::size_t i = 0; i < w.extent(0); ++i) {
    for (std::size_t k = 0; k < topics; ++k) usage[k] += w(i, k);
  }
  std::vector<double> of_topic(topics);
  std::vector<double> of_word(columns);
  for (std::size_t k = 0; k < topics; ++k) {
    for (std::size_t j = 0; j < columns; ++j) {
      of_topic[k] += usage[k] * h(k, j);
      of_word[j] += usage[k] * h(k, j);
    }
  }
  const double total = std::accumulate(of_topic.begin(), of_topic.end(), 0.0);

  for (const std::size_t k : largest(of_topic, topics)) {
    // A word's count, weighted by the topic's share of that word: common words lead no topic
    // merely by being common.
    std::vector<double> scores(columns);
    for (std::size_t j = 0; j < columns; ++j) {
      const double count = usage[k] * h(k, j);
      scores[j] = count > 0 ? count * count / of_word[j] : 0;
    }
    std::printf("topic %2zu (%4.1f%%):", k + 1,
                example::checked("a topic's share", 100 * of_topic[k] / total));
    for (const std::size_t j : largest(scores, words_shown)) {
      std::printf(" %s", words.empty() ? std::to_string(j + 1).c_str() : words[j].c_str());
    }
    std::printf("\n");
  }
}

}  // namespace factorize
