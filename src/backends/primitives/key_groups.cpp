#include <algorithm>
#include <array>
#include <bitset>
#include <numeric>
#include <spadix/backends/primitives/key_groups.hpp>
#include <spadix/backends/primitives/search.hpp>
#include <utility>

namespace spadix::detail {
namespace {

constexpr const char* grouping = "spadix::group::keys";
constexpr int word_bits = 64;
/// Each part reads all the keys, so more would not pay.
constexpr int most_key_parts = 4;

template <class T>
Buffer<T> temporary(const Context& ctx, Offset count) {
  const Buffer<char> memory = ctx.allocate<char>(grouping, count * Offset{sizeof(T)});
  return {memory, reinterpret_cast<T*>(memory.get())};
}

/// Which of 64 consecutive keys occur, and how many of its part's do before them.
struct KeyWord {
  std::uint64_t bits;
  Offset before;

  Offset below(unsigned bit) const {
    return before + Offset(std::bitset<word_bits>(bits & ((std::uint64_t{1} << bit) - 1)).count());
  }
  Offset after() const { return before + Offset(std::bitset<word_bits>(bits).count()); }
};

/// A CPU needs no sort: with a bit for each key, the bits before a key's own number its group. Each
/// part has a range of the keys.
KeyGroups group_by_bits(const Context& ctx, const Index* keys, Offset count, Offset bound) {
  const Offset word_count = ceil_div(bound, word_bits);
  const int parts = std::min({count_parts(ctx, 4 * count), ctx.threads(), most_key_parts});
  const auto word_buffer = temporary<KeyWord>(ctx, word_count);
  const auto item_buffer = temporary<Index>(ctx, parts * (count + 1));
  std::array<Offset, most_key_parts + 1> items_before{};
  std::array<Offset, most_key_parts + 1> groups_before{};

  for_parts(ctx, grouping, parts, [&](int part) {
    vectorised(ctx, [&, keys, count] {
      KeyWord* words = word_buffer.get();
      Index* items = item_buffer.get() + part * (count + 1);
      const Offset first = part_start(word_count, parts, part);
      const Offset end = part_start(word_count, parts, part + 1);
      const auto low = static_cast<std::uint32_t>(first * word_bits);
      const auto range = static_cast<std::uint32_t>((end - first) * word_bits);
      Offset own = 0;
      for (Offset i = 0; i < count; ++i) {
        items[own] = static_cast<Index>(i);
        own += static_cast<std::uint32_t>(keys[i]) - low < range ? 1 : 0;
      }
      std::fill(words + first, words + end, KeyWord{0, 0});
      for (Offset k = 0; k < own; ++k) {
        const auto key = static_cast<std::uint32_t>(keys[items[k]]);
        words[key / word_bits].bits |= std::uint64_t{1} << key % word_bits;
      }
      Offset found = 0;
      for (Offset w = first; w < end; ++w) {
        words[w].before = found;
        found = words[w].after();
      }
      items_before[part + 1] = own;
      groups_before[part + 1] = found;
    });
  });
  std::partial_sum(items_before.begin(), items_before.end(), items_before.begin());
  std::partial_sum(groups_before.begin(), groups_before.end(), groups_before.begin());

  const Offset found = groups_before[parts];
  KeyGroups groups{found, ctx.allocate<Index>(grouping, found),
                   ctx.allocate<Offset>(grouping, found + 1),
                   ctx.allocate<Offset>(grouping, count)};
  const auto rank_buffer = temporary<Index>(ctx, count);
  for_parts(ctx, grouping, parts, [&](int part) {
    vectorised(ctx, [&, keys] {
      const KeyWord* words = word_buffer.get();
      const Index* items = item_buffer.get() + part * (count + 1);
      Index* ranks = rank_buffer.get() + items_before[part];
      Index* distinct = groups.keys.get() + groups_before[part];
      Offset* starts = groups.starts.get() + groups_before[part];
      Offset* order = groups.order.get();
      const Offset own = items_before[part + 1] - items_before[part];
      const Offset own_groups = groups_before[part + 1] - groups_before[part];
      std::fill_n(starts, own_groups, 0);
      for (Offset k = 0; k < own; ++k) {
        const auto key = static_cast<std::uint32_t>(keys[items[k]]);
        const Offset rank = words[key / word_bits].below(key % word_bits);
        ranks[k] = static_cast<Index>(rank);
        distinct[rank] = static_cast<Index>(key);
        ++starts[rank];
      }
      // Each group is filled from its end, which leaves its start.
      Offset end = items_before[part];
      for (Offset t = 0; t < own_groups; ++t) starts[t] = end += starts[t];
      for (Offset k = own; k-- > 0;) order[--starts[ranks[k]]] = items[k];
      if (part == parts - 1) starts[own_groups] = end;
    });
  });
  return groups;
}

KeyGroups group_by_sorting(const Context& ctx, const Index* keys, Offset count, Offset bound) {
  const Buffer<Offset> sorted = stable_order(ctx, keys, count, bound);
  const Offset* order = sorted.get();
  const Matches runs = find_all(
      ctx, grouping, count,
      KOKKOS_LAMBDA(Offset p) { return p == 0 || keys[order[p - 1]] != keys[order[p]]; });
  const Buffer<Index> buffer = ctx.allocate<Index>(grouping, runs.count);
  Index* distinct = buffer.get();
  const Offset* starts = runs.items.get();
  for_each(
      ctx, grouping, runs.count, KOKKOS_LAMBDA(Offset t) { distinct[t] = keys[order[starts[t]]]; });
  return {runs.count, buffer, runs.items, sorted};
}

}  // namespace

KeyGroups group_by_key(const Context& ctx, const Index* keys, Offset count, Offset bound) {
  const bool has_few_words = bound / word_bits <= 4 * count;
  // The sort has work for any number of threads.
  const bool is_short = count <= (ctx.threads() > 4 * most_key_parts ? 1 << 20 : max_extent);
  const bool by_bits = ctx.schedule() == Schedule::tiles && has_few_words && is_short;
  return (by_bits ? group_by_bits : group_by_sorting)(ctx, keys, count, bound);
}

}  // namespace spadix::detail
