#include <map>
#include <numeric>
#include <spadix/dist/collective.hpp>
#include <spadix/dist/order.hpp>
#include <string_view>

namespace spadix::detail {

Sequence::Sequence(const Ordered<Node>& steps, ScalarType type) {
  std::map<std::int64_t, std::uint64_t> places;  // ticks differ between ranks, but not in order
  for (const Term& step : steps) {
    const Collective* op = collective_of(step);
    if (op == nullptr) continue;
    collectives.push_back(step);
    places[op->lineage.origin] = 0;
  }
  std::uint64_t count = 0;
  for (auto& [origin, place] : places) place = ++count;

  for (const Term& step : collectives) {
    const Collective& op = *collective_of(step);
    const Collective::Signature s = op.signature(*step);
    std::uint64_t key = mixed(mixed(places[op.lineage.origin], op.lineage.path), s.options);
    for (const char letter : std::string_view(op.name())) key = mixed(key, letter);
    for (const Offset number : {s.matrix, s.rows, s.cols, size_of(type)}) key = mixed(key, number);
    keys.push_back(key);
  }
}

std::uint64_t Sequence::unordered_hash() const {
  return std::accumulate(keys.begin(), keys.end(), std::uint64_t{0});
}

std::uint64_t Sequence::ordered_hash() const {
  return std::accumulate(keys.begin(), keys.end(), std::uint64_t{0}, mixed);
}

Ordered<Node> Sequence::reordered(const Ordered<Node>& steps,
                                  const std::vector<std::uint64_t>& wanted) const {
  std::multimap<std::uint64_t, Term> by_key;
  for (std::size_t k = 0; k < keys.size(); ++k) by_key.emplace(keys[k], collectives[k]);
  Terms in_order;
  std::map<Term, std::size_t> places;
  for (const std::uint64_t key : wanted) {
    const auto found = by_key.lower_bound(key);
    if (found == by_key.end()) return steps;
    places[found->second] = in_order.size();
    in_order.push_back(found->second);
    by_key.erase(found);
  }

  Terms roots;
  std::size_t next = 0;
  for (const Term& step : steps) {
    const auto place = places.find(step);
    while (place != places.end() && next < place->second) roots.push_back(in_order[next++]);
    roots.push_back(step);
  }
  return Ordered<Node>(roots);
}

}  // namespace spadix::detail
