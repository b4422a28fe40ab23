// Complex numbers in files, formats and optimizers.
#include <KokkosSparse_CrsMatrix.hpp>
#include <cstring>
#include <deque>
#include <fstream>
#include <spadix/formats/kokkos_kernels.hpp>
#include <spadix/io/matrix_market.hpp>
#include <spadix/io/part_reader.hpp>

#include "support/tensors.hpp"

namespace test::complex_data {
namespace {

using namespace std::complex_literals;
using spadix::read_matrix_market;
using spadix::write_matrix_market;
using spadix::detail::join;
using Narrow = Kokkos::complex<float>;

template <class Scalar = Complex>
Vector<Scalar> complex_view(const ComplexList& list) {
  return filled(Vector<Scalar>("test", list.size()), list);
}

/// All the elements by rows, through the public accessors alone.
template <class Matrix>
ComplexList elements(const Matrix& x) {
  if constexpr (!spadix::detail::is_sparse<Matrix>) {
    return list_of(x);
  } else {
    ComplexList all(x.rows() * x.cols());
    const ComplexList values = list_of(x);
    using Scalar = typename Matrix::value_type;
    for (std::size_t p = 0; p < values.size(); ++p) {
      if constexpr (std::is_same_v<Matrix, Hybrid<Scalar>>) {
        all[span_of(x.row_indices())[p / x.cols()] * x.cols() + p % x.cols()] += values[p];
      } else if constexpr (std::is_same_v<Matrix, Coo<Scalar>>) {
        all[span_of(x.row_indices())[p] * x.cols() + span_of(x.columns())[p]] += values[p];
      } else {
        const auto ends = span_of(x.row_offsets());
        const auto row = std::upper_bound(ends.begin(), ends.end(), p) - ends.begin() - 1;
        all[row * x.cols() + span_of(x.columns())[p]] += values[p];
      }
    }
    return all;
  }
}

template <class Matrix>
void expect_conversions(const Matrix& x, const ComplexList& expected) {
  EXPECT_EQ(elements(spadix::to_csr(exec(), x)), expected);
  EXPECT_EQ(elements(spadix::to_coo(exec(), x)), expected);
  EXPECT_EQ(elements(spadix::to_hybrid(exec(), x)), expected);
  EXPECT_EQ(elements(spadix::to_dense(exec(), x)), expected);
}

template <class Matrix>
void expect_all_conversions(const Matrix& x) {
  const ComplexList plain = elements(x);
  ComplexList flipped(plain.size());
  for (std::size_t k = 0; k < plain.size(); ++k)
    flipped[k % x.cols() * x.rows() + k / x.cols()] = plain[k];
  expect_conversions(x, plain);
  expect_conversions(spadix::transposed(x), flipped);
  for (auto& z : flipped) z = std::conj(z);
  expect_conversions(spadix::conjugate_transposed(x), flipped);
  EXPECT_EQ(elements(spadix::coalesce(exec(), x)), plain);
  EXPECT_EQ(elements(x), plain);
}

TEST(ComplexFormats, ConvertToEachOther) {
  const ComplexList values{1. + 2i, 3i, -4, 5. - 6i, 7. + 1i, 0.5i};
  const Coo<Complex> coo(exec(), 4, 3, view_of<int>({3, 0, 3, 1, 0, 3}),
                         view_of<int>({2, 1, 2, 0, 0, 0}), complex_view(values));
  EXPECT_EQ(elements(coo),
            (ComplexList{7. + 1i, 3i, 0, 5. - 6i, 0, 0, 0, 0, 0, 0.5i, 0, -3. + 2i}));
  expect_all_conversions(coo);
  expect_all_conversions(Csr<Narrow>(exec(), 3, 4, view_of<int>({0, 4, 4, 6}),
                                     view_of<int>({3, 0, 3, 1, 0, 2}),
                                     complex_view<Narrow>(values)));
  for (const std::vector<int>& rows : {std::vector{2, 0, 2}, {3, 1, 0}, {0, 1, 3}}) {
    expect_all_conversions(Hybrid<Complex>(exec(), 4, view_of<int>(rows),
                                           filled(Dense<Complex>("block", 3, 2), values)));
  }
}

TEST(ComplexFormats, StoreTheElementsWithEitherPart) {
  const ComplexList list{0, 2i, 0, 0, 3, 1. + 1i};
  const auto left = filled(Left<Complex>("left", 3, 2), list);
  expect_conversions(left, list);
  expect_conversions(filled(Dense<Narrow>("right", 3, 2), list), list);
  EXPECT_EQ(list_of(spadix::to_csr(exec(), left)), (ComplexList{2i, 3, 1. + 1i}));
  EXPECT_EQ(spadix::to_hybrid(exec(), left).nnz(), 4);
}

TEST(ComplexFormats, ShareAPatternWithRealOnesAndValuesWithACrsMatrix) {
  const auto real = make<Csr<double>>(Mat{{1, 0}, {2, 3}});
  const Csr<Complex> A = real.with_values(complex_view({1i, 2, 3i}));
  EXPECT_EQ(A.pattern(), real.pattern());
  EXPECT_EQ(A.with_values(real.values()).pattern(), real.pattern());
  EXPECT_ERROR(real.with_values(complex_view({1i})), "there are 1 values for 3 entries");

  using Crs = KokkosSparse::CrsMatrix<Complex, int, Exec::device_type, void, int>;
  const Csr<Complex> back = spadix::from_crs_matrix(Exec(), spadix::to_crs_matrix<Crs>(Exec(), A));
  EXPECT_EQ(back.values().data(), A.values().data());
  EXPECT_EQ(elements(back), (ComplexList{1i, 0, 2, 3i}));
}

const std::string banner = "%%MatrixMarket matrix ";

void expect_file(const std::string& text, const ComplexList& expected) {
  SCOPED_TRACE(text);
  const Folder folder;
  const std::string path = folder.write("m.mtx", banner + text);
  const auto expect_as = [&](auto kind) {
    const auto matrix = read_matrix_market<decltype(kind)>(exec(), path);
    EXPECT_EQ(elements(matrix), expected);
    write_matrix_market(exec(), folder / "copy.mtx", matrix);
    EXPECT_EQ(elements(read_matrix_market<decltype(kind)>(exec(), folder / "copy.mtx")), expected);
  };
  expect_as(Csr<Complex>());
  expect_as(Coo<Narrow>());
  expect_as(Hybrid<Complex>());
  expect_as(Left<Complex>());
}

TEST(ComplexFiles, ExpandEachSymmetry) {
  const std::string entries = "\n2 2 2\n1 1 2 0\n2 1 1 3\n";
  expect_file("coordinate complex hermitian" + entries, {2, 1. - 3i, 1. + 3i, 0});
  expect_file("coordinate complex symmetric" + entries, {2, 1. + 3i, 1. + 3i, 0});
  expect_file("coordinate complex general" + entries, {2, 0, 1. + 3i, 0});
  expect_file("coordinate complex hermitian\n2 2 1\n1 2 1 3\n", {0, 1. + 3i, 1. - 3i, 0});
  expect_file("coordinate complex skew-symmetric\n2 2 1\n2 1 1 3\n", {0, -1. - 3i, 1. + 3i, 0});
  expect_file("array complex hermitian\n2 2\n2 0\n1 3\n4 -0\n", {2, 1. - 3i, 1. + 3i, 4});
  expect_file("array complex symmetric\n2 2\n2 1\n1 3\n4 5\n",
              {2. + 1i, 1. + 3i, 1. + 3i, 4. + 5i});
  expect_file("array complex skew-symmetric\n2 2\n1 3\n", {0, -1. - 3i, 1. + 3i, 0});
  expect_file("array complex general\n2 2\n1 2\n3 4\n5 6\n7 8\n",
              {1. + 2i, 5. + 6i, 3. + 4i, 7. + 8i});
}

TEST(ComplexFiles, TakeRealOnes) {
  expect_file("coordinate pattern hermitian\n2 2 3\n2 1\n1 1\n2 2\n", {1, 1, 1, 1});
  expect_file("array integer general\n3 1\n1\n2\n3\n", {1, 2, 3});
  const Folder folder;
  const auto skew = read_matrix_market<Coo<Complex>>(
      exec(), folder.write("m", banner + "coordinate real skew-symmetric\n2 2 1\n2 1 4\n"));
  EXPECT_EQ(list_of(skew), (ComplexList{4, -4}));
  EXPECT_FALSE(std::signbit(list_of(skew)[1].imag()));
}

TEST(ComplexFiles, ReadAsFortranAndSpreadsheetsWriteThem) {
  for (const char* value : {"(1.5,2)", "( 1.5D0 , +2. )", "(1,5;2)", "1.5,2", "1,5;2", "1,5 2,0"}) {
    expect_file(join("coordinate complex general\n1 1 1\n1 1 ", value), {1.5 + 2i});
    expect_file(join("array complex general\n1 1\n", value), {1.5 + 2i});
  }
  expect_file("coordinate complex general\n1 1 3\n1,1,1,2\n1 1 (1,2)\n4*1\n", {3. + 5i});
  expect_file("array complex general\n5 1\n1,2\n(3,4) (5,6)\n7 3*0\n",
              {1. + 2i, 3. + 4i, 5. + 6i, 7, 0});
}

TEST(ComplexFiles, NameTheLineOfAFault) {
  const Folder folder;
  const auto read = [&](const std::string& text) {
    read_matrix_market<Coo<Narrow>>(exec(), folder.write("m", banner + text));
  };
  const std::string start = "coordinate complex hermitian\n3 3 4\n1 1 1 0\n2 1 1 1\n3 1 1 1\n";
  EXPECT_ERROR(read(start + "2 2 1 1e-9\n"), "m:6: a Hermitian matrix has a real diagonal");
  EXPECT_ERROR(read(start + "2 2 1 nan\n"), "m:6: a Hermitian matrix has a real diagonal");
  EXPECT_ERROR(read(start + "1 2 1 -1\n"), "m:6: both (1, 2) and (2, 1)");
  EXPECT_ERROR(read(start + "3 2 1 2i\n"), "m:6: the imaginary part '2i' is not a number");
  EXPECT_ERROR(read(start + "3 2 1e40 2\n"), "m:6: the real part '1e40' is outside the range");
  for (const char* line : {"3 2 1", "3 2 1 2 3", "3 2 1+2i", "3 2 1,5", "3;2;1,5;"})
    EXPECT_ERROR(read(start + line), "m:6: expected a row, a column, a real and an imaginary part");
  for (const char* line : {"3 2 (1) 2", "3 2 (1,2", "3 2 1 2)", "3;2;(1,5);2"})
    EXPECT_ERROR(read(start + line), "m:6: parentheses must hold a real and an imaginary part");
  EXPECT_ERROR(read("coordinate complex skew-symmetric\n2 2 1\n1 1 0 1\n"),
               "m:3: a skew-symmetric");
  EXPECT_ERROR(read("coordinate real general\n2 2 1\n1 1 0 1\n"), "m:3: expected a row");

  const std::string array = "array complex hermitian\n3 3\n1 0\n2 1\n3 1\n";
  EXPECT_ERROR(read(array + "4 1\n5 1\n6 0\n"), "m:6: a Hermitian matrix has a real diagonal");
  EXPECT_ERROR(read(array + "4 0\n5 1\n\n(6,1)\n"), "m:9: a Hermitian matrix has a real diagonal");
  EXPECT_ERROR(read(array + "4\n0\n"), "m:6: expected a real and an imaginary part");
  EXPECT_ERROR(read(array + "4 0\n"), "the file ends after 4 of the 6 values");
  EXPECT_ERROR(read("array complex general\n2 2\n1 0 2 0\n3 0 4 0\n"),
               "look like the matrix's rows");
  EXPECT_ERROR(read_matrix_market<Csr<float>>(exec(), folder / "m"),
               "m:1: the matrix is complex, but the result holds float: read it as "
               "Kokkos::complex<float>");
}

TEST(ComplexFiles, AreWrittenInTheStandardForm) {
  const Folder folder;
  const Coo<Narrow> A(exec(), 2, 3, view_of<int>({1, 0}), view_of<int>({2, 0}),
                      complex_view<Narrow>({0.1 + 2i, -3i + 1.}));
  write_matrix_market(exec(), folder / "a", spadix::conjugate_transposed(A));
  EXPECT_EQ(read_bytes(folder / "a"),
            banner + "coordinate complex general\n3 2 2\n3 2 0.1 -2\n1 1 1 3\n");
  write_matrix_market(exec(), folder / "b", A.values());
  EXPECT_EQ(read_bytes(folder / "b"), banner + "array complex general\n2 1\n0.1 2\n1 -3\n");
  EXPECT_EQ(list_of(read_matrix_market<Vector<Narrow>>(exec(), folder / "b")), list_of(A));
}

TEST(ComplexFiles, ReadBackBitForBitWholeAndInParts) {
  constexpr int count = 5000;  // several of the pieces that threads parse
  std::vector<double> parts{-0.0, infinity, 5e-324, -0.0};
  std::mt19937_64 random(1);
  while (parts.size() < 2 * count) {
    const std::uint64_t bits = random();
    double value = 0;
    std::memcpy(&value, &bits, sizeof value);
    if (!std::isnan(value)) parts.push_back(value);
  }
  const auto has_the_bits = [&](const std::vector<Complex>& values) {
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits are the point
    return values.size() == count && std::memcmp(values.data(), parts.data(), 16 * count) == 0;
  };
  const Vector<Complex> values("values", count);
  upload(values.data(), parts.data(), 16 * count);
  const Folder folder;
  const std::string path = folder / "m";
  write_matrix_market(exec(), path, values);
  EXPECT_TRUE(has_the_bits(span_of(read_matrix_market<Vector<Complex>>(exec(), path))));

  const Vector<int> zeros("zeros", count);
  write_matrix_market(exec(), path, Coo<Complex>(exec(), 1, 1, zeros, zeros, values));
  EXPECT_TRUE(has_the_bits(span_of(read_matrix_market<Coo<Complex>>(exec(), path).values())));
  std::deque<spadix::detail::PartReader<Complex>> readers;
  std::vector<spadix::detail::PartSummary> summaries(3);
  for (int k = 0; k < 3; ++k) summaries[k] = readers.emplace_back(path, k, 3, nullptr).read();
  std::vector<Complex> joined;
  for (auto& reader : readers) {
    for (const auto& entry : reader.finish(summaries).entries) joined.push_back(entry.value);
  }
  EXPECT_TRUE(has_the_bits(joined));
}

using ComplexForms = WithData;

TEST_F(ComplexForms, EveryFileReadsAsSciPyReadsIt) {
  std::ifstream table(data_path("mm-forms/expected.tsv"));
  int files = 0;
  for (std::string line; std::getline(table, line);) {
    SCOPED_TRACE(line);
    std::istringstream fields(line);
    const std::vector<std::string> row{std::istream_iterator<std::string>(fields), {}};
    if (row.at(2) != "complex") continue;
    ++files;
    const auto A = read_matrix_market<Coo<Complex>>(exec(), data_path("mm-forms/" + row[0]));
    EXPECT_EQ(A.nnz(), std::stol(row.at(6)));
    const ComplexList all = elements(A);
    std::complex<double> weighted = 0;
    for (std::size_t k = 0; k < all.size(); ++k)
      weighted += all[k] * static_cast<double>(k / A.cols() + 2 * (k % A.cols()) + 3);
    EXPECT_EQ(weighted, std::complex(std::stod(row.at(10)), std::stod(row.at(11))));
  }
  EXPECT_GE(files, 5);
  EXPECT_EQ(read_matrix_market<Csr<Complex>>(exec(), data_path("systems/young1c.mtx.gz")).nnz(),
            4089);
  EXPECT_EQ(list_of(read_matrix_market<Coo<Complex>>(exec(), data_path("systems/w156.mtx.gz")))[0],
            1. - 89.00615831818635i);
}

}  // namespace
}  // namespace test::complex_data
