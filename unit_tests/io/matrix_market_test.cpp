#include <sys/resource.h>

#include <clocale>
#include <csignal>
#include <cstring>
#include <fstream>
#include <spadix/io/matrix_market.hpp>

#include "support/containers.hpp"

namespace test {
namespace {

namespace fs = std::filesystem;
using spadix::read_matrix_market;
using spadix::write_matrix_market;

/// The sum of the values, and of value * (i + 2 j) counted from 1, as SciPy reads them.
void expect_sums(const Sample& s, const std::string& sum, const std::string& weighted_sum) {
  long double plain = 0;
  long double weighted = 0;
  double scale = 0;
  for (std::size_t p = 0; p < s.values.size(); ++p) {
    const double term = s.values[p] * (s.row_indices[p] + 2 * s.columns[p] + 3);
    plain += s.values[p];
    weighted += term;
    scale += std::abs(term);
  }
  if (sum == "nan") {
    EXPECT_TRUE(std::isnan(plain) && std::isnan(weighted));
    return;
  }
  EXPECT_NEAR(static_cast<double>(plain), std::stod(sum), 1e-14 * scale);
  EXPECT_NEAR(static_cast<double>(weighted), std::stod(weighted_sum), 1e-14 * scale);
}

using MatrixMarketForms = WithData;

TEST_F(MatrixMarketForms, EveryRealFileReadsAsSciPyReadsIt) {
  std::ifstream table(data_path("mm-forms/expected.tsv"));
  std::string line;
  std::getline(table, line);
  int files = 0;
  for (; std::getline(table, line); ++files) {
    SCOPED_TRACE(line);
    std::istringstream fields(line);
    const std::vector<std::string> row{std::istream_iterator<std::string>(fields), {}};
    const std::string path = data_path("mm-forms/" + row.at(0));
    if (row.at(2) == "complex") {
      EXPECT_ERROR(read_matrix_market<Coo<double>>(exec(), path), ":1: the matrix is complex");
      continue;
    }
    const auto listed = read_matrix_market<Coo<double>>(exec(), path);
    const auto merged = read_matrix_market<Csr<double>>(exec(), path);
    EXPECT_EQ(listed.nnz(), std::stol(row.at(6)));
    EXPECT_EQ(merged.nnz(), std::stol(row.at(7)));
    for (const Sample& s : {sample_from(listed), sample_from(merged),
                            sample_from(read_matrix_market<Hybrid<double>>(exec(), path)),
                            sample_from(read_matrix_market<Dense<double>>(exec(), path)),
                            sample_from(read_matrix_market<Left<double>>(exec(), path))}) {
      EXPECT_EQ(s.rows, std::stoi(row.at(4)));
      EXPECT_EQ(s.cols, std::stoi(row.at(5)));
      expect_sums(s, row.at(8), row.at(10));
    }
  }
  EXPECT_GE(files, 39);
}

template <class Scalar>
void expect_exact_round_trips() {
  using Limits = std::numeric_limits<Scalar>;
  std::vector<Scalar> values{
      -0.0,          Limits::denorm_min(), Limits::max(),       Limits::min(),
      Scalar(1) / 3, -Limits::infinity(),  Limits::quiet_NaN(), 1e22F};
  std::mt19937_64 random(1);
  while (values.size() < 6000) {
    const std::uint64_t bits = random();
    Scalar value = 0;
    std::memcpy(&value, &bits, sizeof value);
    if (!std::isnan(value)) values.push_back(value);
  }
  const Folder folder;
  const auto expect_round_trip = [&](const auto& matrix, const auto& stored,
                                     const auto& stored_of) {
    upload(stored.data(), values.data(), values.size() * sizeof(Scalar));
    for (const std::string& path : {folder / "m.mtx", folder / "m.mtx.gz"}) {
      write_matrix_market(exec(), path, matrix);
      const auto back = read_matrix_market<std::decay_t<decltype(matrix)>>(exec(), path);
      ASSERT_EQ(sample_from(back).row_indices, sample_from(matrix).row_indices);
      ASSERT_EQ(sample_from(back).columns, sample_from(matrix).columns);
      const auto read = span_of(stored_of(back));
      // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits are the point
      EXPECT_EQ(std::memcmp(read.data(), values.data(), values.size() * sizeof(Scalar)), 0);
    }
  };
  const auto dense = [&](const auto& view) {
    expect_round_trip(view, view, [](const auto& x) { return x; });
  };
  const auto sparse = [&](const auto& matrix) {
    expect_round_trip(matrix, matrix.values(), [](const auto& x) { return x.values(); });
  };
  const Mat ones = Mat(60, 100) + 1;
  dense(make<Dense<Scalar>>(ones));
  dense(make<Left<Scalar>>(ones));
  dense(make<Vector<Scalar>>(ones));
  sparse(make<Csr<Scalar>>(ones));
  sparse(make<Coo<Scalar>>(ones));
  sparse(make<Hybrid<Scalar>>(ones));
  EXPECT_EQ(read_bytes(folder / "m.mtx.gz").substr(0, 2), "\x1F\x8B");
}

TEST(MatrixMarket, ValuesReadBackBitForBit) {
  expect_exact_round_trips<float>();
  expect_exact_round_trips<double>();
}

TEST(MatrixMarket, WritesTheStandardForms) {
  const Folder folder;
  const Coo<float> A(exec(), 2, 3, view_of<int>({1, 0, 1}), view_of<int>({2, 0, 2}),
                     view_of<float>({0.1F, 0, -2}));
  write_matrix_market(exec(), folder / "a", spadix::transposed(A));
  EXPECT_EQ(read_bytes(folder / "a"),
            "%%MatrixMarket matrix coordinate real general\n3 2 3\n3 2 0.1\n1 1 0\n3 2 -2\n");
  EXPECT_TRUE(near(values_of(read_matrix_market<Coo<double>>(exec(), folder / "a")), {0.1, 0, -2}));
  EXPECT_ERROR(read_matrix_market<Vector<double>>(exec(), folder / "a"), "3 x 2, which is not a");

  write_matrix_market(exec(), folder / "b", make<Strided<double>>(Mat{{1, 2}, {3, 4}}));
  EXPECT_EQ(read_bytes(folder / "b"),
            "%%MatrixMarket matrix array real general\n2 2\n1\n3\n2\n4\n");
}

TEST(MatrixMarket, RefusesABatch) {
  const Folder folder;
  using Cube = Kokkos::View<double***, Memory>;
  EXPECT_ERROR(write_matrix_market(exec(), folder / "m", Cube("x", 2, 3, 4)),
               "the view is 2 x 3 x 4, but a file holds one matrix");
  write_matrix_market(exec(), folder / "m", view_of<double>({7}));
  EXPECT_ERROR(read_matrix_market<Cube>(exec(), folder / "m"), "the result has rank 3");
}

TEST(MatrixMarket, IgnoresTheLocale) {
  const Folder folder;
  const std::string command = "localedef -i de_DE -f UTF-8 '" + folder / "de_DE.UTF-8" + "'";
  if (std::system(command.c_str()) != 0) GTEST_SKIP() << "localedef cannot build de_DE here";
  setenv("LOCPATH", folder.path().c_str(), 1);
  const std::locale before = std::locale::global(std::locale("de_DE.UTF-8"));
  const std::string decimal_point = std::localeconv()->decimal_point;
  const Coo<double> A(exec(), 12345, 1, view_of<int>({12344}), view_of<int>({0}),
                      view_of<double>({1234.5}));
  write_matrix_market(exec(), folder / "m", A);
  const auto back = read_matrix_market<Coo<double>>(exec(), folder / "m");
  std::locale::global(before);
  unsetenv("LOCPATH");

  EXPECT_EQ(decimal_point, ",");
  EXPECT_THAT(read_bytes(folder / "m"), testing::EndsWith("\n12345 1 1\n12345 1 1234.5\n"));
  EXPECT_TRUE(near(values_of(back), {1234.5}));
}

TEST(MatrixMarket, AFailedWriteLeavesTheFileAsItWas) {
  const Folder folder;
  const auto X = make<Dense<double>>(Generator(1).matrix(300, 300));
  for (const char* name : {"m.mtx", "m.mtx.gz"}) {
    const std::string path = folder.write(name, "precious");
    rlimit normal{};
    getrlimit(RLIMIT_FSIZE, &normal);
    const rlimit small{10'000, normal.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    std::string message;
    setrlimit(RLIMIT_FSIZE, &small);
    try {
      write_matrix_market(exec(), path, X);
    } catch (const spadix::Error& error) {
      message = error.what();
    }
    setrlimit(RLIMIT_FSIZE, &normal);
    std::signal(SIGXFSZ, handler);
    EXPECT_EQ(message, path + ": cannot write the file: File too large");
    EXPECT_EQ(read_bytes(path), "precious");
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 2);
  EXPECT_ERROR(write_matrix_market(exec(), folder / "no/m", X), "cannot write the file: No such");
  EXPECT_ERROR(write_matrix_market(exec(), folder.path(), X), "is not a regular file");
}

TEST(MatrixMarket, OverwritingKeepsLinksAndPermissions) {
  const Folder folder;
  const std::string path = folder.write("m", "old");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("m", folder / "link");
  write_matrix_market(exec(), folder / "link", view_of<double>({7}));
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_THAT(read_bytes(path), testing::EndsWith("\n7\n"));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

}  // namespace
}  // namespace test
