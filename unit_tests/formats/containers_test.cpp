#include "support/containers.hpp"

#include <spadix/formats/convert.hpp>
#include <spadix/formats/structure/overlap.hpp>
#include <spadix/grad/transforms.hpp>

namespace test {
namespace {

using testing::ElementsAre;

Csr<double> csr(std::int64_t rows, std::int64_t cols, const std::vector<long>& offsets,
                const std::vector<long>& columns, int values) {
  return {exec(),
          rows,
          cols,
          view_of<long>(offsets),
          view_of<long>(columns),
          Vector<double>("v", values)};
}

template <class Integer>
Coo<double> coo(const std::vector<Integer>& i, const std::vector<Integer>& j) {
  return {exec(), 2, 3, view_of<Integer>(i), view_of<Integer>(j), Vector<double>("v", i.size())};
}

TEST(Validation, NamesTheIndexThatIsOutOfRange) {
  EXPECT_ERROR(csr(2, 2, {0, 1, 1}, {2}, 1), "entry 0 is out of range: columns[0] is 2");
  EXPECT_ERROR(csr(2, 2, {0, 1, 3}, {0, -1, 5}, 3), "columns[1] is -1");
  EXPECT_ERROR(coo<int>({0, 2}, {0, 0}), "row_indices[1] is 2, but the matrix has 2 rows");
  EXPECT_ERROR(coo<int>({0, 1}, {0, 3}), "columns[1] is 3, but the matrix has 3 columns");
  EXPECT_ERROR(Hybrid<double>(exec(), 4, view_of<int>({3, 4}), Dense<double>("b", 2, 2)),
               "row_indices[1] is 4");
}

TEST(Validation, ChecksTheRangeBeforeNarrowing) {
  EXPECT_ERROR(coo<long>({0}, {1L << 32}), "columns[0] is 4294967296");
  EXPECT_ERROR(coo<unsigned long>({~0UL}, {0}), "row_indices[0] is 18446744073709551615");
  EXPECT_ERROR(coo<unsigned>({~0U}, {0}), "row_indices[0] is 4294967295");
  EXPECT_ERROR(coo<short>({-1}, {0}), "row_indices[0] is -1");
  EXPECT_THAT(span_of(coo<unsigned char>({1, 0}, {2, 1}).columns()), ElementsAre(2, 1));
}

TEST(Validation, ChecksOffsetsAndLengths) {
  EXPECT_ERROR(csr(2, 2, {0, 1}, {0}, 1), "row_offsets has 2 elements, but 2 rows need 3");
  EXPECT_ERROR(csr(2, 2, {1, 1, 2}, {0, 1}, 2), "row_offsets[0] is 1");
  EXPECT_ERROR(csr(3, 2, {0, 2, 1, 2}, {0, 1}, 2), "row_offsets[2] is 1");
  EXPECT_ERROR(csr(2, 2, {0, 9, 2}, {0, 1}, 2), "row_offsets[1] is 9");
  EXPECT_ERROR(csr(2, 2, {0, 1, 1}, {0, 1}, 2), "row_offsets[2] is 1");
  EXPECT_ERROR(csr(2, 2, {0, 1, 2}, {0, 1}, 3), "3 values for 2 entries");
  EXPECT_ERROR(csr(-1, 2, {}, {}, 0), "the shape is -1 x 2");
  EXPECT_ERROR(csr(0, 1L << 31, {0}, {}, 0), "must be from 0 to 2147483647");
  EXPECT_ERROR(coo<int>({0, 1}, {0}), "row_indices has 2 elements, but columns has 1");
  EXPECT_ERROR(Hybrid<double>(exec(), 4, view_of<int>({3}), Dense<double>("b", 2, 2)),
               "the block is 2 x 2, but the pattern lists 1 rows");
  EXPECT_THAT(span_of(csr(0, 5, {}, {}, 0).row_offsets()), ElementsAre(0));
}

TEST(Validation, ReadsStridedIndicesButRefusesStridedValues) {
  const Kokkos::View<int**, Kokkos::LayoutRight, Memory> pairs("pairs", 2, 2);
  set_values(pairs, {1, 2, 0, 1});
  const auto i = Kokkos::subview(pairs, Kokkos::ALL, 0);
  const auto j = Kokkos::subview(pairs, Kokkos::ALL, 1);
  const Coo<double> A(exec(), 2, 3, i, j, view_of<double>({5, 7}));
  EXPECT_TRUE(same(elements_of(A), {{0, 7, 0}, {0, 0, 5}}));
  EXPECT_ERROR(A.with_values(Kokkos::subview(Dense<double>("v", 2, 2), Kokkos::ALL, 0)),
               "must be contiguous");
}

TEST(Containers, ShareValuesAndCopyIndices) {
  const auto columns = view_of<int>({1, 0});
  const auto values = view_of<double>({5, 7});
  const Csr<double> A(exec(), 2, 2, view_of<int>({0, 1, 2}), columns, values);
  set_values(columns, {99, 99});
  set_values(values, {6, 8});
  EXPECT_TRUE(same(elements_of(A), {{0, 6}, {8, 0}}));

  const Csr<float> B = A.with_values(view_of<float>({1, 2}));
  EXPECT_TRUE(B.pattern() == A.pattern());
  EXPECT_TRUE(csr(2, 2, {0, 1, 2}, {1, 0}, 2).pattern() != A.pattern());
  EXPECT_TRUE(same(elements_of(B), {{0, 1}, {2, 0}}));
  EXPECT_ERROR(A.with_values(view_of<double>({1})), "1 values for 2 entries");
}

TEST(Containers, APlaceholderIsEmptyAndRefusedAsAnOperand) {
  const Csr<double> A;
  EXPECT_EQ(A.rows() + A.cols() + A.nnz(), 0);
  EXPECT_ERROR(spadix::to_dense(exec(), A), "default-constructed");
}

TEST(Overlap, IsFoundWheneverTwoBlocksShareAnElement) {
  const Dense<double> whole("whole", 4, 4);
  Generator random(3);
  const auto range = [&] {
    const int first = random.below(4);
    return std::pair(first, first + 1 + random.below(4 - first));
  };
  const auto meet = [](auto a, auto b) { return a.first < b.second && b.first < a.second; };
  for (int trial = 0; trial < 2000; ++trial) {
    const std::array r{range(), range(), range(), range()};
    using spadix::detail::array_of;
    EXPECT_EQ(may_overlap(array_of(Kokkos::subview(whole, r[0], r[1])),
                          array_of(Kokkos::subview(whole, r[2], r[3]))),
              meet(r[0], r[2]) && meet(r[1], r[3]));
  }
}

template <class Space>
void expect_matrix_in() {
  const auto A = make<Csr<double>>(Mat{{1, 0}, {2, 3}});
  const Csr<double, Space> B(exec(), 2, 2, A.row_offsets(), A.columns(), A.values());
  const auto C = spadix::evaluate<Coo<double, Space>>(exec(), 2 * spadix::Expr(B));
  EXPECT_EQ(values_of(C.columns()), (std::vector<double>{0, 0, 1}));
  EXPECT_EQ(values_of(C.values()), (std::vector<double>{2, 4, 6}));
}

TEST(Spaces, MayBeNamedAsForAView) {
  expect_matrix_in<Exec>();
  expect_matrix_in<Exec::device_type>();
#ifdef KOKKOS_ENABLE_CUDA
  using Managed = Csr<double, Kokkos::CudaUVMSpace>;
  EXPECT_ERROR(spadix::evaluate<Managed>(exec(), make<Csr<double>>(Mat(2, 2) + 1)),
               "which CudaUVM is not");
#endif
}

}  // namespace
}  // namespace test
