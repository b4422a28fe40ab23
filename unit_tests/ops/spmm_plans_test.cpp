// What a CPU's SpMM finds in a pattern, and the walks that follow from it.
#include <spadix/backends/cpu/row_blocks.hpp>
#include <spadix/formats/structure/row_plans.hpp>
#include <spadix/ops/spmm.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using spadix::spmm;
using spadix::transposed;

bool plans_for_tiles() { return !uses_teams() && !spadix::detail::has_device; }

template <class Scalar>
class SpmmPlan : public testing::Test {
 protected:
  static constexpr double tolerance = tolerance_of<Scalar>;

  /// Checks y = A x and y = -2 A x + y / 2, and says whether they ran a kernel with this label.
  template <class Out = Dense<Scalar>, class Sparse>
  bool products_run(const char* label, const Sparse& A, const Mat& a, int width) {
    SCOPED_TRACE(testing::Message() << a.rows << " x " << a.cols << ", width " << width);
    const Mat x = random.matrix(a.cols, width);
    const Mat expected = matmul(a, x);
    const auto X = make<Dense<Scalar>>(x);
    const auto Y = make<Out>(expected);
    fill(Y, not_a_number);
    const Recorder recorder;
    spmm(exec(), 1, A, X, 0, Y);
    EXPECT_TRUE(same(elements_of(Y), expected, tolerance));
    spmm(exec(), -2, A, X, 0.5, Y);
    EXPECT_TRUE(same(elements_of(Y), -1.5 * expected, tolerance));
    return std::count(recorder.kernels.begin(), recorder.kernels.end(), label) > 0;
  }

  /// Groups of 1 to 7 rows with the same columns. Some groups differ only in their last column.
  Mat grouped_rows(int groups, int cols, const std::vector<int>& lengths) {
    std::vector<int> group_of;
    for (int g = 0; g < groups; ++g) group_of.insert(group_of.end(), g % 7 + 1, g);
    return generate(Mat(static_cast<int>(group_of.size()), cols), [&](int i, int j) {
      const int pair = group_of[i] / 2;
      const int length = lengths[pair % lengths.size()];
      const int k = j - pair * 37 % (cols - length);
      const bool is_stored = (k >= 0 && k < length - 1) || k == length - 1 + group_of[i] % 2;
      return is_stored ? (random.below(8) + 1) / 8.0 : 0;
    });
  }

  Generator random{11};
};
using PlanScalars = testing::Types<float, double>;
TYPED_TEST_SUITE(SpmmPlan, PlanScalars);

TYPED_TEST(SpmmPlan, RowsWithTheSameColumnsAreSummedAsTwins) {
  const char* label = "spadix::pattern::twins";
  // Lengths on both sides of those that can be twins.
  const Mat a = this->grouped_rows(24, 140, {5, 6, 128, 129, 40, 77});
  for (const int width : {3, 8, 16, 23, 32, 40, 64, 100, 150}) {
    EXPECT_EQ(this->products_run(label, make<Csr<TypeParam>>(a), a, width), plans_for_tiles());
  }
  this->template products_run<Left<TypeParam>>(label, make<Csr<TypeParam>>(a), a, 21);
  EXPECT_EQ(this->products_run(label, transposed(make<Csr<TypeParam>>(transpose(a))), a, 50),
            plans_for_tiles());

  // Threads and spans of rows start within groups.
  const Mat tall = this->grouped_rows(450, 30, {7, 12});
  EXPECT_EQ(this->products_run(label, make<Csr<TypeParam>>(tall), tall, 70), plans_for_tiles());

  const Sample unlike = this->random.sample(Form::csr, 100, 40);
  EXPECT_FALSE(this->products_run(label, make<Csr<TypeParam>>(unlike), unlike.dense(), 16));
}

TYPED_TEST(SpmmPlan, ANarrowTransposeAddsIntoPrivateCopies) {
  const Sample s = this->random.sample(Form::csr, 700, 700, 0.2);
  const auto A = make<Csr<TypeParam>>(s);
  const Mat a = transpose(s.dense());
  const bool has_few_threads = Exec().concurrency() <= 8;
  const char* label = "spadix::spmm::columns";
  for (int width = 2; width <= 9; ++width) {
    const bool is_narrow = width * sizeof(TypeParam) <= 32;
    const bool scatters = this->products_run(label, transposed(A), a, width);
    EXPECT_TRUE(!has_few_threads || scatters == (is_narrow && plans_for_tiles())) << width;
  }
  this->template products_run<Left<TypeParam>>(label, transposed(A), a, 3);
}

TYPED_TEST(SpmmPlan, PanelsComeLateAndChangeNoBit) {
  // Panels end by their rows and, within a row, by their entries. The first rows are empty.
  const Mat a = generate(Mat(2400, 300), [&](int i, int /*j*/) {
    const int percent = i < 3 ? 0 : i < 600 ? 48 : 8;
    return this->random.below(100) < percent ? (this->random.below(999) + 1) / 999.0 : 0;
  });
  for (const int width : {67, 140}) {
    const Mat x = this->random.matrix(a.rows, width) / 3;
    const auto A = make<Csr<TypeParam>>(a);
    const auto X = make<Dense<TypeParam>>(x);
    const Dense<TypeParam> Y("Y", a.cols, width);
    spmm(exec(), 1, transposed(A), X, 0, Y);
    const Mat first = elements_of(Y);
    if (width == 67) {
      EXPECT_TRUE(same(first, matmul(transpose(a), x), this->tolerance));
    }
    for (int call = 2; call <= 6; ++call) {
      fill(Y, not_a_number);
      const Recorder recorder;
      spmm(exec(), 1, transposed(A), X, 0, Y);
      const auto& kernels = recorder.kernels;
      const bool scatters = std::count(kernels.begin(), kernels.end(), "spadix::spmm::columns") > 0;
      EXPECT_TRUE(scatters || !plans_for_tiles() || Exec().concurrency() > 8);
      EXPECT_EQ(std::count(kernels.begin(), kernels.end(), "spadix::pattern::column_panels"),
                scatters && call == 5 ? 1 : 0);
      EXPECT_THAT(recorder.allocations,
                  testing::Not(testing::Contains("spadix::pattern::column_panels")));
      EXPECT_TRUE(elements_of(Y).elements == first.elements) << "call " << call;
    }
    set_values(A, values_of(make<Csr<TypeParam>>(2 * a)));
    spmm(exec(), 1, transposed(A), X, 0, Y);
    EXPECT_TRUE(elements_of(Y).elements == (2 * first).elements);
  }
}

TYPED_TEST(SpmmPlan, AnEntryThatIsReadTwiceCountsOnce) {
  // Row i has i entries, far from those of the row before, and its first meets an infinity.
  const Mat a = generate(Mat(12, 240), [](int i, int j) { return j / 20 == i && j % 20 < i; });
  for (const int width : {2, 7, 16}) {
    const Mat x = generate(Mat(240, width),
                           [](int i, int j) { return i % 20 == 0 && j == 1 ? infinity : 1; });
    const Dense<TypeParam> Y("Y", 12, width);
    spmm(exec(), 1, make<Csr<TypeParam>>(a), make<Dense<TypeParam>>(x), 0, Y);
    const Mat expected =
        generate(Mat(12, width), [](int i, int j) { return i > 0 && j == 1 ? infinity : i; });
    EXPECT_EQ(elements_of(Y).elements, expected.elements);
  }
}

TEST(RowBlocks, WalkAMeshInStripsAndCoverEachRowOnce) {
  if (!plans_for_tiles()) GTEST_SKIP() << "only a CPU's schedule has strips";
  using namespace spadix::detail;
  constexpr int layer = 301;
  Sample s;
  s.form = Form::csr;
  s.rows = s.cols = 40 * layer + 17;
  for (int i = 0; i < s.rows; ++i) {
    for (const int j : {i - layer, i, i + layer}) {
      if (j >= 0 && j < s.cols) s.add(i, j, 1);
    }
  }
  const auto A = make<Csr<float>>(s);
  const Context ctx = make_context(exec());
  const auto plan = row_plan(ctx, describe(A).support);
  EXPECT_EQ(plan->reach, layer);
  for (const int row_bytes : {64, 16'384}) {
    RowAccess access;
    access.row_bytes = row_bytes;
    std::vector<int> visits(s.rows);
    std::vector<Offset> lengths(s.rows);
    for_row_blocks(ctx, "test", *plan, 1, 1, access, [&](const RowBlock& block) {
      for (Offset i = block.first; i < block.end; ++i) ++visits[i];
      lengths[block.first] = block.end - block.first;
    });
    EXPECT_THAT(visits, testing::Each(1));
    EXPECT_EQ(*std::max_element(lengths.begin(), lengths.end()) < layer, row_bytes > 64);
  }
}

using SpmmPlanLarge = SpmmPlan<float>;

TEST_F(SpmmPlanLarge, TwinsOfAnOutputLargerThanTheCachesAreWrittenWhole) {
  // 80 columns make tiles that end within a cache line.
  const Mat a = grouped_rows(13'500, 8, {6});
  EXPECT_EQ(products_run("spadix::pattern::twins", make<Csr<float>>(a), a, 80), plans_for_tiles());
}

}  // namespace
}  // namespace test
