// docs/formats.md and docs/matrix-market.md
#include "scene.hpp"
#include "support/tensors.hpp"

namespace manual {
namespace {

TEST_F(Manual, BuildsAndConvertsAMatrix) {
  const auto row_offsets = view_of<int>({0, 2, 2, 3});
  const auto columns = view_of<int>({2, 0, 1});
  const auto values = view_of<double>({2, 1, 3});
#include "manual/formats/formats.inc"
  EXPECT_TRUE(holds(A, {1, 1, 1}));
  EXPECT_TRUE(holds(B, {1, 2, 3}));
  EXPECT_TRUE(holds(B.columns(), {0, 2, 1}));
  EXPECT_TRUE(holds(H, {1, 0, 2, 0, 3, 0}));
  EXPECT_TRUE(holds(H.row_indices(), {0, 2}));
  EXPECT_TRUE(holds(D, {1, 0, 0, 0, 0, 3, 2, 0, 0}));
}

#ifndef SPADIX_NO_COMPLEX
TEST_F(Manual, ConjugatesAComplexMatrix) {
  const auto K = make<Sparse>(Mat{{1, 1}, {0, 0}});
  const auto z = test::filled(test::Vector<test::Complex>("z", 2), {{0, 1}, {2, 3}});
#include "manual/formats/complex-matrices.inc"
  EXPECT_EQ(test::list_of(ZT), (test::ComplexList{{0, 1}, {2, 3}}));
  EXPECT_EQ(test::list_of(ZH), (test::ComplexList{{0, -1}, {2, -3}}));
  EXPECT_TRUE(holds(ZH.columns(), {0, 0}));
}
#endif

TEST_F(Manual, JoinsGraphs) {
  const std::vector<Sparse> graphs{make<Sparse>(Mat{{0, 1}, {2, 0}}), make<Sparse>(Mat{{3}})};
  const auto X = make<Matrix>(Mat{{4}, {5}, {6}});
#include "manual/formats/many-graphs-as-one.inc"
  EXPECT_TRUE(holds(all, {1, 2, 3}));
  EXPECT_TRUE(holds(all.columns(), {1, 0, 2}));
  EXPECT_TRUE(holds(dgraphs[0], {5, 4}));
  EXPECT_TRUE(holds(dgraphs[1], {6}));
}

/// Works in a new folder while it lives.
struct InFolder : test::Folder {
  InFolder() { std::filesystem::current_path(path()); }
  ~InFolder() {
    std::error_code ignored;
    std::filesystem::current_path(before, ignored);
  }
  const std::filesystem::path before = std::filesystem::current_path();
};

TEST_F(Manual, ReadsAndWritesAFile) {
  const InFolder folder;
  spadix::write_matrix_market(exec, "counts.mtx.gz", make<Sparse>(Mat{{0, 2}, {5, 0}}));
#include "manual/matrix-market/matrix-market-files.inc"
  EXPECT_TRUE(holds(T, {2, 5}));
  EXPECT_EQ(test::read_bytes("out.mtx"),
            "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 2\n2 1 5\n");
}

}  // namespace
}  // namespace manual
