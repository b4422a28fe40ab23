#include <numeric>
#include <spadix/backends/primitives/search.hpp>
#include <spadix/backends/primitives/sort.hpp>
#include <spadix/backends/runtime/buffer_pool.hpp>

#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using namespace spadix::detail;

std::vector<Offset> items_of(const Buffer<Offset>& buffer, Offset count) {
  std::vector<Offset> items(count);
  download(items.data(), buffer.get(), count * sizeof(Offset));
  return items;
}

TEST(Sort, IsStableForAnyBound) {
  const Context ctx = make_context(exec());
  Generator random(1);
  for (const int count : {0, 1, 700, 40'000}) {
    for (const int bound : {1, 2, 256, 257, 70'000, 2'147'483'647}) {
      std::vector<int> keys(count);
      for (int& key : keys) key = random.below(bound);
      std::vector<Offset> expected(count);
      std::iota(expected.begin(), expected.end(), 0);
      std::stable_sort(expected.begin(), expected.end(),
                       [&](Offset a, Offset b) { return keys[a] < keys[b]; });
      const auto order = stable_order(ctx, test::view_of<int>(keys).data(), count, bound);
      ASSERT_EQ(items_of(order, count), expected) << count << " keys below " << bound;
    }
  }
}

TEST(Scan, MatchesASequentialOneAtEveryDepth) {
  const Context ctx = make_context(exec());
  constexpr int block = 1792;  // of a team
  for (const int count : {0, 1, block - 1, block, 2 * block - 1, 5000, block * block + 5}) {
    std::vector<Offset> items(count + 1);
    for (int k = 0; k <= count; ++k) items[k] = Offset{k % 11} << 30;
    const auto data = ctx.allocate<Offset>("test", count + 1);
    upload(data.get(), items.data(), items.size() * sizeof(Offset));
    exclusive_scan(ctx, "test", data.get(), count);
    Offset sum = 0;
    for (Offset& item : items) sum += std::exchange(item, sum);
    ASSERT_TRUE(items_of(data, count + 1) == items) << count << " items";
  }
}

TEST(Vectors, AreNoWiderThanTheSetting) {
  const char* bits = std::getenv("SPADIX_VECTOR_BITS");
  const int bytes = make_context(exec()).vector_bytes();
  EXPECT_THAT(bytes, testing::AnyOf(16, 32, 64));
  if (bits == nullptr) return;
  EXPECT_LE(8 * bytes, std::stoi(bits));
#ifdef SPADIX_EMULATE_AVX512
  if (std::stoi(bits) == 512) {
    EXPECT_EQ(bytes, SPADIX_CHOOSES_WIDTH ? 64 : 16);
  }
#endif
}

struct IsLateMultiple {
  Offset from;
  KOKKOS_FUNCTION bool operator()(Offset i) const { return i >= from && i % 7 == 0; }
};

TEST(Search, FindsTheFirstMatchAndAllOfThem) {
  const Context ctx = make_context(exec());
  for (const Offset count : {0, 1, 128, 129, 50'000}) {
    for (const Offset from : {Offset{0}, count / 2, count}) {
      std::vector<Offset> expected;
      for (Offset i = (from + 6) / 7 * 7; i < count; i += 7) expected.push_back(i);
      expected.push_back(count);
      const Matches all = find_all(ctx, "test", count, IsLateMultiple{from});
      EXPECT_EQ(items_of(all.items, all.count + 1), expected);
      EXPECT_EQ(find_first(ctx, "test", count, IsLateMultiple{from}), expected.front());
    }
  }
}

TEST(BufferPool, ReusesABlockOnlyOnceItIsFree) {
  const Context ctx = make_context(exec()).with_pool();
  auto first = ctx.scratch("test", 1000);
  const char* address = first.get();
  const auto second = ctx.scratch("test", 1000);
  EXPECT_NE(second.get(), address);
  first.reset();
  const Recorder recorder;
  EXPECT_EQ(ctx.scratch("test", 990).get(), address);
  EXPECT_THAT(recorder.allocations, testing::IsEmpty());
}

TEST(BufferPool, FreesSizesThatHaveGoneOutOfUse) {
  const Context ctx = make_context(exec()).with_pool();
  const Recorder recorder;
  ctx.scratch("test", 1 << 20);
  for (int round = 0; round < BufferPool::idle_rounds; ++round) ctx.pool()->next_round();
  EXPECT_GE(recorder.bytes, 1 << 20);
  ctx.scratch("test", 100);
  EXPECT_LT(recorder.bytes, 1000);
}

TEST(Context, RefusesAnImpossibleAllocationByName) {
  EXPECT_ERROR(make_context(exec()).allocate<Offset>("spadix::test::huge", Offset{1} << 61),
               "spadix::test::huge: cannot allocate");
}

}  // namespace
}  // namespace test
