#include <set>
#include <spadix/formats/convert.hpp>

#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using Places = std::vector<std::pair<int, int>>;

Places places_of(const Sample& s, bool transposed = false) {
  Places places;
  for (std::size_t p = 0; p < s.values.size(); ++p) {
    places.emplace_back(s.row_indices[p], s.columns[p]);
    if (transposed) std::swap(places.back().first, places.back().second);
  }
  return places;
}

/// Every conversion must hold `matrix` at exactly `places`, sorted and without repeats.
template <class Source>
void expect_conversions(const Source& source, const Mat& matrix, const Places& places) {
  const std::set<std::pair<int, int>> distinct(places.begin(), places.end());
  std::set<int> rows;
  for (const auto& place : places) rows.insert(place.first);

  EXPECT_TRUE(same(elements_of(spadix::to_dense(exec(), source)), matrix));
  for (const Sample& result :
       {sample_from(spadix::to_csr(exec(), source)), sample_from(spadix::to_coo(exec(), source))}) {
    EXPECT_TRUE(same(result.dense(), matrix));
    EXPECT_EQ(places_of(result), Places(distinct.begin(), distinct.end()));
  }
  const Sample hybrid = sample_from(spadix::to_hybrid(exec(), source));
  EXPECT_TRUE(same(hybrid.dense(), matrix));
  if (matrix.cols > 0) {
    EXPECT_EQ(hybrid.listed_rows, std::vector<int>(rows.begin(), rows.end()));
  }
}

template <class Matrix>
class Convert : public testing::Test {};
TYPED_TEST_SUITE(Convert, SparseTypes);

TYPED_TEST(Convert, SortsMergesAndTransposes) {
  Generator random(1);
  for (const auto& [rows, cols] : Places{{0, 0}, {0, 3}, {3, 0}, {1, 1}, {7, 5}, {300, 270}}) {
    for (const double density : {0.0, 0.05, 0.5, 1.0}) {
      const Sample sample = random.sample(form_of<TypeParam>(), rows, cols, density);
      SCOPED_TRACE(sample.name());
      const auto A = make<TypeParam>(sample);
      expect_conversions(A, sample.dense(), places_of(sample));
      expect_conversions(spadix::transposed(A), transpose(sample.dense()), places_of(sample, true));

      const Sample merged = sample_from(spadix::coalesce(exec(), A));
      const Places places = places_of(merged);
      EXPECT_TRUE(same(merged.dense(), sample.dense()));
      EXPECT_EQ(std::adjacent_find(places.begin(), places.end(), std::greater_equal<>()),
                places.end());
    }
  }
}

TYPED_TEST(Convert, SeesValuesThatChangedInPlaceAndOwnsItsResult) {
  const auto A = make<TypeParam>(Mat{{1, 2}, {0, 0}, {3, 4}});
  const auto before = spadix::to_csr(exec(), spadix::transposed(A));
  const auto copy = spadix::coalesce(exec(), A);
  set_values(A, {5, 6, 7, 8});
  const auto after = spadix::to_csr(exec(), spadix::transposed(A));
  EXPECT_TRUE(near(values_of(before), {1, 3, 2, 4}));
  EXPECT_TRUE(near(values_of(copy), {1, 2, 3, 4}));
  EXPECT_TRUE(near(values_of(after), {5, 7, 6, 8}));
  EXPECT_TRUE(after.pattern() == before.pattern());
}

TEST(ConvertDense, StoresTheNonzerosOfAnyLayout) {
  const Mat matrix{{0, 2, 0}, {0, 0, 0}, {-1, 0, 4}};
  const Places places{{0, 1}, {2, 0}, {2, 2}};
  expect_conversions(make<Dense<double>>(matrix), matrix, places);
  expect_conversions(make<Left<float>>(matrix), matrix, places);
  expect_conversions(make<Strided<double>>(matrix), matrix, places);
}

TEST(ConvertHuge, CoalescingCostsOnlyTheEntries) {
  constexpr int last = 2'147'483'646;
  const Recorder recorder;
  const Coo<double> A(exec(), last + 1, last + 1, view_of<int>({last, 5, last}),
                      view_of<int>({0, last, 0}), view_of<double>({1, 2, 4}));
  const Sample flipped = sample_from(spadix::to_coo(exec(), spadix::transposed(A)));
  EXPECT_EQ(places_of(flipped), (Places{{0, last}, {last, 5}}));
  EXPECT_TRUE(near(flipped.values, {5, 2}));
  EXPECT_LT(recorder.peak_bytes, 1 << 20);
  EXPECT_ERROR(spadix::to_dense(exec(), A), "cannot allocate");
}

}  // namespace
}  // namespace test
