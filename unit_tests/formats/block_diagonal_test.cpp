#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/tensors.hpp"
#include "support/tools.hpp"

namespace test::diagonal_blocks {
namespace {

using spadix::block_diagonal;
using testing::ElementsAre;

/// The elements by rows.
std::vector<double> diagonal_oracle(const std::vector<Sample>& blocks) {
  int rows = 0;
  int cols = 0;
  for (const Sample& block : blocks) rows += block.rows, cols += block.cols;
  std::vector<double> all(static_cast<std::size_t>(rows) * cols);
  int corner = 0;
  for (const Sample& block : blocks) {
    Mat own = block.dense();
    for (int k = 0; k < block.rows * block.cols; ++k)
      all[corner + k / block.cols * cols + k % block.cols] = own(k / block.cols, k % block.cols);
    corner += block.rows * cols + block.cols;
  }
  return all;
}

/// Rectangular, some without entries, rows or columns, and half of them unsorted with repeats.
std::vector<Sample> random_blocks(const std::vector<Form>& forms, int count, unsigned seed = 1) {
  Generator random(seed);
  std::vector<Sample> blocks;
  blocks.reserve(count);
  for (int k = 0; k < count; ++k) {
    blocks.push_back(random.sample(forms[k % forms.size()], (k + 3) % 7, (k + 2) % 5,
                                   k % 11 == 6 ? 0 : 0.6,
                                   k % 2 == 0 ? Tidiness::messy : Tidiness::clean));
  }
  return blocks;
}

template <class Matrix>
std::vector<Matrix> made(const std::vector<Sample>& samples) {
  std::vector<Matrix> all;
  all.reserve(samples.size());
  for (const Sample& sample : samples) all.push_back(make<Matrix>(sample));
  return all;
}

template <class Matrix>
void expect_joined(int count) {
  const std::vector<Sample> samples = random_blocks({form_of<Matrix>()}, count);
  const std::vector<Matrix> blocks = made<Matrix>(samples);
  std::vector<double> stored;
  for (const Sample& s : samples) stored.insert(stored.end(), s.values.begin(), s.values.end());
  const auto whole = block_diagonal(exec(), blocks);
  using Elements = Dense<typename Matrix::value_type>;
  EXPECT_EQ(values_of(whole), stored);
  EXPECT_EQ(elements_of(whole).elements, diagonal_oracle(samples));
  EXPECT_EQ(values_of(spadix::evaluate<Elements>(exec(), block_diagonal(blocks))),
            diagonal_oracle(samples));
}

TEST(BlockDiagonal, JoinsEachFormatInItsStoredOrder) {
  for (const int count : {1, 5, 40}) {
    expect_joined<Csr<float>>(count);
    expect_joined<Coo<double>>(count);
    expect_joined<Hybrid<double>>(count);
  }
  EXPECT_EQ(block_diagonal(exec(), std::vector<Csr<double>>()).rows(), 0);

  const auto A = make<Csr<double>>(Mat{{1, 0, 2}});
  const auto converted = spadix::to_csr(exec(), make<Dense<double>>(Mat{{0}, {3}}));
  const Csr<double> both = block_diagonal(exec(), {converted, A});
  EXPECT_THAT(span_of(both.row_offsets()), ElementsAre(0, 0, 1, 3));
  EXPECT_THAT(span_of(both.columns()), ElementsAre(0, 1, 3));
}

TEST(BlockDiagonal, TakesMixedTransposedAndComputedBlocks) {
  const std::vector<Sample> samples =
      random_blocks({Form::csr, Form::left, Form::hybrid, Form::coo}, 30);
  Exprs blocks;
  for (const Sample& sample : samples) blocks.push_back(expr_of(sample));
  EXPECT_EQ(evaluated(block_diagonal(blocks)), diagonal_oracle(samples));
  for (Expr& block : blocks) block = transpose(block);
  EXPECT_EQ(evaluated(transpose(block_diagonal(blocks))), diagonal_oracle(samples));

  const auto A = make<Csr<double>>(Mat{{1, 2}});
  const auto H = make<Hybrid<double>>(Mat{{3}});
  EXPECT_THAT(evaluated(block_diagonal({spadix::transposed(A), 2 * Expr(H)})),
              ElementsAre(1, 0, 2, 0, 0, 6));
}

TEST(BlockDiagonal, HasDerivativesForEachBlock) {
  const auto graphs = made<Csr<double>>(random_blocks({Form::csr}, 4));
  const auto f = [&](const Exprs& all, const Expr& h, const Expr& d) {
    Exprs blocks = all;
    blocks.insert(blocks.end(), {h, graphs[0], d, transpose(all[0]), h});
    const Expr whole = block_diagonal(blocks);
    return sin(matmul(whole, transpose(whole)));
  };
  const auto check = spadix::check_gradients(exec(), f)(
      graphs, make<Hybrid<double>>(Mat{{0, 0}, {1, 0.5}}), make<Left<double>>(Mat{{0.3, -0.7}}));
  EXPECT_TRUE(check.passed) << check.report;
}

TEST(BlockDiagonal, AndBlockMatrixTakeBatches) {
  const auto A = make<Csr<double>>(Mat{{1, 1}});
  const auto B = make<Coo<double>>(Mat{{5}});
  const auto V = make<Left<double>>(Mat{{1, 2}, {3, 4}});
  const auto D = filled(Batch<double>("D", 2, 1, 1), {6, 7});
  const auto diagonal = [&](const Expr& v, const Expr& b, const Expr& d) {
    return block_diagonal({with_values(A, v), b, d});
  };
  const auto grid = [&](const Expr& v, const Expr& b, const Expr& d) {
    return spadix::block_matrix({{with_values(A, v), 0, 0}, {0, b, 0}, {0, 0, d}});
  };
  const auto expect_batch = [&](const std::function<Expr(Expr, Expr, Expr)>& join) {
    EXPECT_THAT(list_of(spadix::evaluate<Batch<double>>(exec(), join(V, B, D))),
                ElementsAre(1, 2, 0, 0, 0, 0, 5, 0, 0, 0, 0, 6,  //
                            3, 4, 0, 0, 0, 0, 5, 0, 0, 0, 0, 7));
    const auto f = [&](const Expr& v, const Expr& b, const Expr& d) { return sin(join(v, b, d)); };
    const auto check = spadix::check_gradients(exec(), f)(V, B, D);
    EXPECT_TRUE(check.passed) << check.report;
    const auto total = [&](const Expr& v, const Expr& b) { return sum(join(v, b, D)); };
    const auto [dv, db] = spadix::grad(exec(), total)(V, B);
    EXPECT_THAT(list_of(dv), ElementsAre(1, 1, 1, 1));
    EXPECT_THAT(list_of(db), ElementsAre(2));
    EXPECT_ERROR(join(V, B, Batch<double>("D", 3, 1, 1)), "whose batches do not broadcast");
  };
  expect_batch(diagonal);
  expect_batch(grid);
}

TEST(BlockDiagonal, RunsAFewKernelsForAnyNumberOfBlocks) {
  auto f = spadix::grad(exec(), [](const Exprs& all) { return sum(sin(block_diagonal(all))); });
  const auto kernels_for = [&](int count) {
    const auto blocks = made<Csr<double>>(random_blocks({Form::csr}, count));
    Recorder recorder;
    block_diagonal(exec(), blocks);
    f(blocks);
    const std::size_t first = recorder.kernels.size();
    for (int step = 0; step < 3; ++step) f(blocks);
    recorder.forget_events();
    f(blocks);
    EXPECT_THAT(recorder.allocations, testing::IsEmpty());
    EXPECT_THAT(recorder.kernels,
                testing::Not(testing::Contains("spadix::block_diagonal::entries")));
    return first;
  };
  EXPECT_LE(kernels_for(300), kernels_for(10) + 20);  // a GPU sorts longer keys in more passes
}

TEST(BlockDiagonal, FollowsNewPatternsOnEveryStep) {
  auto f = spadix::vjp<Coo<double>>(exec(), [](const Exprs& all) { return block_diagonal(all); });
  for (unsigned step = 0; step < 12; ++step) {
    const std::vector<Sample> samples = random_blocks({Form::coo}, 3, step);
    EXPECT_EQ(elements_of(std::get<0>(f(made<Coo<double>>(samples)))).elements,
              diagonal_oracle(samples));
  }
}

TEST(BlockDiagonal, NamesABadBlock) {
  const auto A = make<Csr<double>>(Mat{{1}});
  EXPECT_ERROR(block_diagonal(Exprs()), "there are no blocks");
  EXPECT_ERROR(block_diagonal({A, view_of<double>({1, 2})}), "block 1 is a vector of 2");
  EXPECT_ERROR(block_diagonal({A, make<Csr<float>>(Mat{{1}})}), "holds float");
  EXPECT_ERROR(block_diagonal(exec(), {A, Csr<double>()}), "default-constructed");
  const Coo<double> vast(exec(), 2'000'000'000, 1, view_of<int>({7}), view_of<int>({0}),
                         A.values());
  EXPECT_THAT(span_of(block_diagonal(exec(), {vast}).row_indices()), ElementsAre(7));
  EXPECT_ERROR(block_diagonal({vast, vast}), "the shape is 4000000000 x 2");
  EXPECT_ERROR(block_diagonal(exec(), {vast, vast}), "the shape is 4000000000 x 2");
}

TEST(CheckGradients, TellsTheMembersOfABatchApart) {
  const auto x = filled(Batch<double, Kokkos::LayoutLeft>("x", 2, 1, 2), {1, 2, 1, 2});
  const auto signs = filled(Batch<double>("signs", 2, 1, 1), {1, -1});
  const auto right = [&](const Expr& v) { return sin(v * signs); };
  const auto wrong = [&](const Expr& v) { return v + stop_gradient(v * signs); };
  EXPECT_TRUE(spadix::check_gradients(exec(), right)(x).passed);
  EXPECT_THAT(spadix::check_gradients(exec(), wrong)(x).report, testing::HasSubstr("FAILED"));
}

}  // namespace
}  // namespace test::diagonal_blocks
