#include <algorithm>
#include <map>
#include <spadix/grad/passes/awaited.hpp>

namespace spadix::detail {

// A step's number stands for a set of earlier steps: the nearest collectives. A step that has too
// many stands for them itself, which keeps the time linear.
std::vector<std::size_t> awaited_collectives(const Ordered<Node>& steps) {
  constexpr std::size_t most = 16;
  using Set = std::vector<std::size_t>;
  std::map<Set, std::size_t> known{{Set(), 0}};
  std::vector<const Set*> sets(1, &known.begin()->first);
  std::vector<std::size_t> numbers(steps.size());
  for (std::size_t k = 0; k < steps.size(); ++k) {
    if (!steps[k]->contains(codes(Code::collective))) continue;
    Set own;
    for (std::size_t i = 0; i < steps.arity(k); ++i) {
      const Set& more = *sets[numbers[steps.input(k, i)]];
      own.insert(own.end(), more.begin(), more.end());
    }
    std::sort(own.begin(), own.end());
    own.erase(std::unique(own.begin(), own.end()), own.end());
    if (steps[k]->is(Code::collective) || own.size() > most) own.assign(1, k);
    const auto [place, is_new] = known.try_emplace(std::move(own), sets.size());
    if (is_new) sets.push_back(&place->first);
    numbers[k] = place->second;
  }
  return numbers;
}

}  // namespace spadix::detail
