#include <KokkosSparse_CrsMatrix.hpp>
#include <spadix/formats/convert.hpp>
#include <spadix/formats/kokkos_kernels.hpp>
#include <spadix/grad/transforms.hpp>

#include "support/containers.hpp"

namespace test {
namespace {

using spadix::Expr;
using testing::ElementsAre;

template <class Ordinal, class Size>
using Crs = KokkosSparse::CrsMatrix<double, Ordinal, Exec::device_type, void, Size>;

template <class Ordinal, class Size>
void expect_round_trip() {
  using Matrix = Crs<Ordinal, Size>;
  Csr<double> A;
  {
    const Matrix theirs("A", 2, 3, 3, view_of<double>({1, 2, 3}), view_of<Size>({0, 2, 3}),
                        view_of<Ordinal>({2, 0, 1}));
    A = spadix::from_crs_matrix(Exec(), theirs);
    const auto same_memory = [](const auto& a, const auto& b) {
      return static_cast<const void*>(a.data()) == b.data();
    };
    const auto back = spadix::to_crs_matrix<Matrix>(Exec(), A);
    for (const Matrix& matrix : {theirs, back}) {
      EXPECT_TRUE(same_memory(A.values(), matrix.values));
      EXPECT_EQ(same_memory(A.columns(), matrix.graph.entries),
                (std::is_same_v<Ordinal, std::int32_t>));
      EXPECT_EQ(same_memory(A.row_offsets(), matrix.graph.row_map),
                (std::is_same_v<Size, std::int64_t>));
      EXPECT_EQ(matrix.numCols(), 3);
      EXPECT_THAT(span_of(matrix.graph.row_map), ElementsAre(0, 2, 3));
      EXPECT_THAT(span_of(matrix.graph.entries), ElementsAre(2, 0, 1));
    }
  }
  EXPECT_TRUE(same(elements_of(A), {{2, 0, 1}, {0, 3, 0}}));

  const auto transposed =
      spadix::to_crs_matrix<Matrix>(Exec(), spadix::to_csr(Exec(), spadix::transposed(A)));
  EXPECT_THAT(span_of(transposed.graph.row_map), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(span_of(transposed.graph.entries), ElementsAre(0, 1, 0));
  EXPECT_EQ(spadix::from_crs_matrix(Exec(), Matrix()).nnz(), 0);
}

TEST(CrsMatrix, SharesWhatItCanInBothDirections) {
  expect_round_trip<int, std::size_t>();
  expect_round_trip<int, std::int64_t>();
  expect_round_trip<std::int64_t, int>();
}

TEST(CrsMatrix, RefusesBadIndicesAndTypesThatAreTooNarrow) {
  const Crs<int, int> bad("A", 1, 2, 1, view_of<double>({1}), view_of<int>({0, 1}),
                          view_of<int>({2}));
  EXPECT_ERROR(spadix::from_crs_matrix(Exec(), bad), "columns[0] is 2");
  const Csr<double> wide(exec(), 1, 40'000, view_of<int>({0, 0}), Vector<int>(), Vector<double>());
  EXPECT_ERROR((spadix::to_crs_matrix<Crs<short, int>>(Exec(), wide)),
               "too large for the CrsMatrix's integer types");
}

TEST(UnmanagedArrays, ServeAsCompressedColumnsWithAGradientInTheirOrder) {
  // [[1, 0, 3], [2, 0, 0]] by columns, in memory that spadix does not own.
  const auto starts = view_of<int>({0, 2, 2, 3});
  const auto rows = view_of<int>({1, 0, 0});
  const auto values = view_of<double>({2, 1, 3});
  using Unmanaged = Kokkos::MemoryTraits<Kokkos::Unmanaged>;
  using Integers = Kokkos::View<const int*, Memory, Unmanaged>;
  const Csr<double> by_columns(exec(), 3, 2, Integers(starts.data(), 4), Integers(rows.data(), 3),
                               Kokkos::View<double*, Memory, Unmanaged>(values.data(), 3));
  const auto x = view_of<double>({1, 5, 2});
  const auto f = spadix::value_and_grad(
      exec(), [&](const Expr& t) { return sum(square(matmul(transpose(t), x))); });
  const auto [value, gradient] = f(by_columns);
  EXPECT_EQ(value, 53);
  EXPECT_THAT(values_of(gradient), ElementsAre(4, 14, 28));
  set_values(values, {0, 0, 1});
  EXPECT_EQ(std::get<0>(f(by_columns)), 4);
}

}  // namespace
}  // namespace test
