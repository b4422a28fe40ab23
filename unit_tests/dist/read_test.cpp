// Reading a file on several ranks. unit_tests/io/part_reader_test.cpp tries every cut of the text.
#include <fstream>
#include <numeric>

#include "ranks.hpp"

namespace test {
namespace {

using spadix::detail::join;
using testing::AllOf;
using testing::HasSubstr;

void expect_read_like_one_process(const World& world, const std::string& path) {
  const Whole a = whole_of(spadix::read_matrix_market<Csr>(Exec(), path));
  const Matrix part = dist::read_matrix_market<double>(world, path);
  EXPECT_EQ(std::pair(part.rows(), part.cols()), std::pair(a.rows, a.cols));
  const Share entries = a.entries({part.first_row(), part.own_rows()});
  EXPECT_TRUE(is_part(to_host(part.local().values()), a.values, entries, 1, 0));
  const Counts global = to_host(part.global_columns());
  Numbers columns;
  for (const Count j : to_host(part.local().columns()))
    columns.push_back(static_cast<double>(global[j]));
  EXPECT_TRUE(is_part(columns, Numbers(a.columns.begin(), a.columns.end()), entries, 1, 0));

  Count longest = 0;
  for (Count i = 0; i < a.rows; ++i) longest = std::max(longest, a.offsets[i + 1] - a.offsets[i]);
  const Count share = (a.offsets.back() + a.rows) / rank_count();
  EXPECT_LE(std::abs(entries.count + part.own_rows() - share), longest + 2);
  if (a.rows == a.cols) {
    EXPECT_EQ(part.own_cols(), part.own_rows());
  }
}

TEST(Read, GivesBalancedRunsOfThePublicFiles) {
  if (data_file("kos").empty()) GTEST_SKIP() << "no public data: set SPADIX_DATA_DIR";
  for (const char* name : {"bcsstk13", "wiki-Vote", "movietweetings-100k"})
    expect_read_like_one_process(everyone(), data_file(name));
}

const std::string banner = "%%MatrixMarket matrix coordinate real ";

TEST(Read, TakesRepeatsEitherTriangleAndFewerRowsThanRanks) {
  for (const char* text :
       {"general\n2 3 4\n2 3 1\n1 2 2\n2 3 4\n2 1 0\n", "general\n0 0 0\n",
        "skew-symmetric\n4 4 3\n4 1 1\n2 3 2\n3 1 5\n", "symmetric\n1 1 1\n1 1 7\n"}) {
    expect_read_like_one_process(everyone(), File(banner + text).path);
  }
}

TEST(Read, GivesAFloatMatrixThatSolves) {
  const World world = everyone();
  const File file(banner +
                  "symmetric\n4 4 7\n1 1 2\n2 1 -1\n2 2 2\n3 2 -1\n3 3 2\n4 3 -1\n4 4 2\n");
  const auto part = dist::read_matrix_market<float>(world, file.path);
  const auto loss = [&](const Expr& b) { return dist::sum(dist::solve(part, b)); };
  const auto [value, db] =
      spadix::value_and_grad(world, loss)(to_view(std::vector<float>(part.own_rows(), 1)));
  EXPECT_NEAR(value, 10, 1e-3);
  const std::vector<float> own = to_host(db);
  EXPECT_TRUE(is_part(Numbers(own.begin(), own.end()), {2, 3, 3, 2},
                      {part.first_row(), part.own_rows()}, 1, 1e-4));
}

std::string in_utf16(const std::string& text) {
  std::string bytes = "\xFF\xFE";
  for (const char c : text) bytes += {c, '\0'};
  return bytes;
}

TEST(Read, BalancesTheListedEntriesAndAddsRepeatsInTheOrderOfTheFile) {
  // Far more entries than positions, of sizes that make each order of a sum round differently.
  constexpr Count rows = 40;
  constexpr Count listed = 3000;
  for (const std::string symmetry : {"general", "symmetric", "skew-symmetric"}) {
    Random random(7);
    std::string text = join(banner, symmetry, "\r\n", rows, " ", rows, " ", listed);
    Counts weights(rows, 1);
    Numbers sums(rows * rows);
    for (Count k = 0; k < listed; ++k) {
      auto i = static_cast<Count>(random() % rows * (random() % rows) / rows);
      auto j = static_cast<Count>((i + 1 + random() % 5) % rows);
      if (((i + j) % 2 == 0) != (i < j)) std::swap(i, j);  // both triangles, but no pair in both
      const std::string value = join(random() % 1000 + 1, "e", random() % 20);
      text += join(k % 50 == 0 ? "\r\n% a comment\r\n\r\n" : "\r\n", i + 1, " ", j + 1, " ", value);
      ++weights[i];
      sums[i * rows + j] += std::stod(value);
      if (symmetry == "general") continue;
      ++weights[j];
      sums[j * rows + i] += (symmetry == "symmetric" ? 1 : -1) * std::stod(value);
    }
    const Count total = std::accumulate(weights.begin(), weights.end(), Count{0});
    Counts own;
    Numbers values;
    for (Count i = 0, before = 0; i < rows; before += weights[i++]) {
      if ((2 * before + weights[i]) * rank_count() / (2 * total) != my_rank()) continue;
      own.push_back(i);
      std::copy_if(&sums[i * rows], &sums[i * rows] + rows, std::back_inserter(values),
                   [](double sum) { return sum != 0; });
    }
    for (const std::string& bytes : {text, in_utf16(text)}) {
      const Matrix part = dist::read_matrix_market<double>(everyone(), File(bytes).path);
      Counts found(part.own_rows());
      std::iota(found.begin(), found.end(), part.first_row());
      EXPECT_EQ(found, own);
      EXPECT_EQ(to_host(part.local().values()), values);
    }
  }
}

/// By this process so far, or -1 if the system does not say.
Count bytes_read() {
  std::ifstream counters("/proc/self/io");
  std::string name;
  Count bytes = 0;
  return counters >> name >> bytes && name == "rchar:" ? bytes : -1;
}

TEST(Read, TakesOnlyTheShareOfAPlainFileFromTheDisk) {
  if (bytes_read() < 0) GTEST_SKIP() << "the system does not count the bytes read";
  // The rows go backwards, so a rank sends all it reads, and in several messages.
  constexpr Count rows = 70'000;
  std::string text = join(banner, "general\n", rows, " ", rows, " ", rows, "\n");
  for (Count i = rows; i > 0; --i) {
    const std::string number = std::to_string(100'000 + i).substr(1);
    text.append(number).append(" ").append(number).append(" ").append(number);
    text += ".0000000000000000000000\n";
  }
  const File file(text);
  const World world = everyone();
  const Count before = bytes_read();
  const Matrix part = dist::read_matrix_market<double>(world, file.path);
  const Count share = static_cast<Count>(text.size()) / rank_count();
  EXPECT_THAT(bytes_read() - before, AllOf(testing::Gt(share - 100), testing::Lt(share + 200'000)));
  Numbers diagonal(part.own_rows());
  std::iota(diagonal.begin(), diagonal.end(), part.first_row() + 1);
  EXPECT_EQ(to_host(part.local().values()), diagonal);
}

/// The message from the line number on, since each rank has its own path.
std::string cause_in(const std::string& error) {
  const std::size_t begin = error.find(':');
  return begin == std::string::npos ? error : error.substr(begin, error.rfind(" [rank") - begin);
}

TEST(Read, NamesTheLineAndTheCauseThatOneProcessDoes) {
  const World world = everyone();
  const std::string good = "1 1 1\n\n2 1 1\n% a comment\n3 3 1\n";
  for (const std::string& text : {
           join("general\n4 4 10\n", good, good, good),
           join("general\n4 4 4\n", good, good, good),
           join("general\n4 4 10\n", good, good, good, "4 4"),
           join("general\n4 4 11\n", good, good, "5 1 1\n", good, "1 x 1\n"),
           join("general\n4 4 1000000000000000\n", good, good),
           join("skew-symmetric\n4 4 4\n2 1 1\n", good),
           join("symmetric\n4 4 9\n", good, "3 4 1\n", good, "1 2 1\n4 3 1\n"),
       }) {
    for (const std::string& bytes : {banner + text, in_utf16(banner + text)}) {
      const File file(bytes);
      const std::string alone =
          error_of([&] { spadix::read_matrix_market<Csr>(Exec(), file.path); });
      EXPECT_THAT(alone, HasSubstr(file.path));
      EXPECT_EQ(cause_in(error_of([&] { dist::read_matrix_market<double>(world, file.path); })),
                cause_in(alone));
    }
  }
}

TEST(Read, ThrowsOnAllRanks) {
  const World world = everyone();
  const auto error_for = [&](const std::string& text) {
    const File file(is_last_rank() ? text : banner + "symmetric\n4 4 1\n4 3 1\n");
    return error_of([&] {
      dist::read_matrix_market<double>(world,
                                       text.empty() && is_last_rank() ? "absent.mtx" : file.path);
    });
  };
  EXPECT_THAT(error_for(""), AllOf(HasSubstr("absent.mtx"), HasSubstr(from_last_rank())));
  EXPECT_THAT(error_for("%%MatrixMarket matrix array real general\n1 1\n1\n"),
              HasSubstr("only a coordinate file"));
  std::string vast = banner + "general\n4 4 1000000000000000\n";
  for (int k = 0; k < 70'000; ++k) vast += "1 1 1\n";  // too long to be called truncated at once
  EXPECT_THAT(error_for(vast), HasSubstr("a rank's share of which needs"));
  EXPECT_THAT(error_of([&] { dist::read_matrix_market<double>(world, "/dev/zero"); }),
              HasSubstr("cannot be a pipe or a device"));
  if (rank_count() == 1) return;
  for (const std::string other : {"general\n5 4 0\n", "symmetric\n4 4 1\n4 3 10\n"})
    EXPECT_THAT(error_for(banner + other), HasSubstr("but rank 0's file is 4 x 4"));
}

}  // namespace
}  // namespace test
