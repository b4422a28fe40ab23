// Complex numbers in files, formats, optimizers and the check of gradients.
#include <KokkosSparse_CrsMatrix.hpp>
#include <cstring>
#include <deque>
#include <fstream>
#include <spadix/io/part_reader.hpp>
#include <spadix/spadix.hpp>

#include "support/tensors.hpp"

namespace test::complex_data {
namespace {

using namespace std::complex_literals;
using spadix::Expr;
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
  const auto expect_as = [&](const auto& kind) {
    using Kind = std::decay_t<decltype(kind)>;
    const auto matrix = read_matrix_market<Kind>(exec(), path);
    EXPECT_EQ(elements(matrix), expected);
    write_matrix_market(exec(), folder / "copy.mtx", matrix);
    EXPECT_EQ(elements(read_matrix_market<Kind>(exec(), folder / "copy.mtx")), expected);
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
  constexpr std::size_t count = 5000;  // several of the pieces that threads parse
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
    for (std::size_t k = 0; k < all.size(); ++k) {
      const auto i = k / A.cols();
      weighted += all[k] * static_cast<double>(i + 2 * (k % A.cols()) + 3);
    }
    EXPECT_EQ(weighted, std::complex(std::stod(row.at(10)), std::stod(row.at(11))));
  }
  EXPECT_GE(files, 5);
  EXPECT_EQ(read_matrix_market<Csr<Complex>>(exec(), data_path("systems/young1c.mtx.gz")).nnz(),
            4089);
  EXPECT_EQ(list_of(read_matrix_market<Coo<Complex>>(exec(), data_path("systems/w156.mtx.gz")))[0],
            1. - 89.00615831818635i);
}

TEST(ComplexBlocks, JoinWithRealOnes) {
  const auto real = make<Csr<double>>(Mat{{1, 2}});
  const Csr<Complex> A = real.with_values(complex_view({1i, 2. + 3i}));
  EXPECT_EQ(elements(spadix::block_diagonal(exec(), {A, A})),
            (ComplexList{1i, 2. + 3i, 0, 0, 0, 0, 1i, 2. + 3i}));
  const Expr mixed = spadix::block_diagonal({real, spadix::conjugate_transposed(A)});
  EXPECT_EQ(elements(spadix::evaluate<Csr<Complex>>(exec(), mixed)),
            (ComplexList{1, 2, 0, 0, 0, -1i, 0, 0, 2. - 3i}));
  const auto f = [](const Expr& a, const Expr& b) {
    const Expr whole = spadix::block_diagonal({a, b, a});
    return matmul(whole, transpose(whole));
  };
  const auto check = spadix::check_gradients(exec(), f)(A, real);
  EXPECT_TRUE(check.passed) << check.report;
}

TEST(ComplexCheck, SaysWhichDirectionFails) {
  const auto z = complex_view({1. + 2i, 3, -1i, 0});
  const auto report = [&](const std::function<Expr(const Expr&)>& f) {
    return spadix::check_gradients(exec(), f, spadix::GradientCheckOptions{0, true})(z).report;
  };
  const auto fails_in = [](const char* direction) {
    return testing::ContainsRegex(join("0, ", direction, " direction, reverse[^\n]*FAILED"));
  };
  const std::string second = report([](const Expr& v) {
    return spadix::make_complex(spadix::real(v), stop_gradient(spadix::imag(v)));
  });
  EXPECT_THAT(second, testing::AllOf(fails_in("imaginary"), Not(fails_in("real"))));
  const std::string first =
      report([](const Expr& v) { return stop_gradient(spadix::real(v)) + spadix::imag(v); });
  EXPECT_THAT(first, testing::AllOf(fails_in("real"), Not(fails_in("imaginary"))));

  Generator random(1);
  const auto f = [](const Expr& x, const Expr& a) { return x * spadix::conj(x) * x * a; };
  const auto check = spadix::check_gradients(exec(), f)(
      random_view<Batch<Narrow, Kokkos::LayoutLeft>>(random, 2, 3, 2), Narrow(0.5, 2));
  EXPECT_TRUE(check.passed) << check.report;
}

/// One part of each element or stored value, in a container of the same kind.
template <class T>
auto part_of(const T& x, bool imaginary) {
  if constexpr (spadix::detail::is_sparse<T>) {
    return x.with_values(part_of(x.values(), imaginary));
  } else {
    ComplexList list = list_of(x);
    for (auto& z : list) z = imaginary ? z.imag() : z.real();
    if constexpr (T::rank == 1) return complex_view<double>(list);
    if constexpr (T::rank == 2) return filled(Dense<double>("x", x.extent(0), x.extent(1)), list);
    if constexpr (T::rank == 3)
      return filled(Batch<double>("x", x.extent(0), x.extent(1), x.extent(2)), list);
  }
}

/// Steps on `p`, with a save and a load between them, match those on its two parts.
template <class Optimizer = spadix::Adam, class Parameter, class Gradient>
void expect_steps_on_parts(const Parameter& p, const Gradient& g, bool lazy = true) {
  const Folder folder;
  const auto re = part_of(p, false);
  const auto im = part_of(p, true);
  const ComplexList before = list_of(p);
  Optimizer parts(exec(), {0.1}, re, im);
  auto options = parts.options();
  options.weight_decay = 0.25;
  options.lazy = lazy;
  parts.set_options(options);
  Optimizer first(exec(), options, p);
  Optimizer second(exec(), {}, p);
  first.step(g);
  first.save(folder / "state");
  second.load(folder / "state");
  second.step(g);
  for (int step = 0; step < 2; ++step) parts.step(part_of(g, false), part_of(g, true));
  EXPECT_NE(list_of(p), before);
  EXPECT_TRUE(near(list_of(part_of(p, false)), list_of(re), 1e-14));
  EXPECT_TRUE(near(list_of(part_of(p, true)), list_of(im), 1e-14));
}

TEST(ComplexOptimizers, TreatEachPartAsARealParameter) {
  Generator random(1);
  const auto right = random_view<Dense<Complex>>(random, 4, 3);
  const auto left = random_view<Left<Complex>>(random, 4, 3);
  expect_steps_on_parts<spadix::Sgd>(right, left);
  expect_steps_on_parts<spadix::Adagrad>(left, right);
  expect_steps_on_parts<spadix::Rmsprop>(left, random_view<Left<Complex>>(random, 4, 3));
  expect_steps_on_parts<spadix::Adadelta>(right, random_view<Dense<Complex>>(random, 4, 3));
  expect_steps_on_parts<spadix::AdamW>(Kokkos::subview(right, Kokkos::ALL, 1),
                                       random_view<Vector<Complex>>(random, 4));
  const auto batch = random_view<Batch<Complex, Kokkos::LayoutLeft>>(random, 2, 3, 4);
  expect_steps_on_parts(batch, random_view<Batch<Complex, Kokkos::LayoutLeft>>(random, 2, 3, 4));
  expect_steps_on_parts(batch, random_view<Batch<Complex>>(random, 2, 3, 4));

  const Hybrid<Complex> rows(exec(), 4, view_of<int>({3, 0, 3}),
                             random_view<Dense<Complex>>(random, 3, 3));
  const Coo<Complex> entries(exec(), 4, 3, view_of<int>({3, 0, 3, 1}), view_of<int>({2, 1, 2, 0}),
                             random_view<Vector<Complex>>(random, 4));
  for (const bool lazy : {true, false}) {
    expect_steps_on_parts(right, rows, lazy);
    expect_steps_on_parts(left, rows, lazy);
    expect_steps_on_parts(right, entries, lazy);
    expect_steps_on_parts(entries, rows, lazy);
    expect_steps_on_parts(rows, entries, lazy);
    expect_steps_on_parts(entries, right, lazy);
    expect_steps_on_parts(rows, left, lazy);
  }
}

TEST(ComplexOptimizers, ConjugateAGradientThatSaysSo) {
  const auto G = make<Csr<double>>(Mat{{0}, {1}}).with_values(complex_view({1. + 2i}));
  for (const bool lazy : {true, false}) {
    const Dense<Complex> p("p", 1, 2);
    spadix::Sgd(exec(), {1, 0, 0, lazy}, p).step(spadix::conjugate_transposed(G));
    EXPECT_EQ(list_of(p), (ComplexList{0, -1. + 2i}));
  }
  EXPECT_ERROR(spadix::Sgd(exec(), {}, spadix::conjugate_transposed(G)), "no values of its own");
}

TEST(ComplexOptimizers, KeepRealAndComplexApart) {
  const Folder folder;
  const Vector<double> real("real", 2);
  const Vector<Narrow> narrow("narrow", 2);  // of as many bytes
  spadix::Adam on_real(exec(), {}, real);
  spadix::Adam on_narrow(exec(), {}, narrow);
  on_real.save(folder / "real");
  on_narrow.save(folder / "narrow");
  EXPECT_ERROR(on_narrow.load(folder / "real"),
               "in Kokkos::complex<float>, but the state is for 1 x 2 dense in double");
  EXPECT_ERROR(on_real.load(folder / "narrow"), "is for 1 x 2 dense in Kokkos::complex<float>");
  EXPECT_ERROR(on_real.step(complex_view({1, 2})),
               "gradient 0 holds Kokkos::complex<double> but its parameter holds double");
  EXPECT_ERROR(on_narrow.step(view_of<float>({1, 2})), "gradient 0 holds float but its parameter");
}

TEST(ComplexOptimizers, IncludeLbfgs) {
  Generator random(1);
  const auto target = random_view<Batch<Complex>>(random, 2, 3, 2);
  const auto x = view_of<double>({0});
  const Batch<Complex, Kokkos::LayoutLeft> z("z", 2, 3, 2);
  auto f = spadix::value_and_grad(exec(), [&](const Expr& v, const Expr& w) {
    const Expr residual = Complex(0, 2) * w - v * Expr(target);
    return sum(square(spadix::real(residual)) + 3 * square(spadix::imag(residual))) +
           sum(square(v - 4));
  });
  spadix::Lbfgs lbfgs(exec(), {}, x, z);
  EXPECT_ERROR(lbfgs.set_bounds(1, 0, 1), "parameter 1 is complex");
  for (int step = 0; step < 60; ++step) lbfgs.step([&] { return f(x, z); });
  EXPECT_NEAR(list_of(x)[0], 4, 1e-6);
  for (std::size_t k = 0; k < z.size(); ++k)
    EXPECT_LT(std::abs(list_of(z)[k] + 2i * list_of(target)[k]), 1e-6);
}

}  // namespace
}  // namespace test::complex_data
