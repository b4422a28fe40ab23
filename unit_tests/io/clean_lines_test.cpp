// Files of many pieces, whose clean lines are parsed ahead of the others.
#include <random>
#include <spadix/io/matrix_file.hpp>

#include "io/encodings.hpp"
#include "support/containers.hpp"

namespace test::clean_lines {
namespace {

namespace detail = spadix::detail;
using detail::join;

constexpr int listed = 45000;  // more text than two threads parse at once

/// A lower triangle, with now and then a line in one of the other forms.
struct LongFile {
  explicit LongFile(const std::string& kind) {
    const bool is_array = kind.find("array") == 0;
    lines = {"%%MatrixMarket matrix " + kind,
             is_array ? join(listed, " 1") : join(listed + 1, " ", listed + 1, " ", listed)};
    std::mt19937 random(1);
    for (int k = 0; k < listed; ++k) {
      rows.push_back(k + 1);
      columns.push_back(static_cast<int>(random() % (k + 1)));
      values.push_back(static_cast<double>(random() % 4000) / 8 - 100);
      const std::string place = is_array ? "" : join(rows[k] + 1, " \t", columns[k] + 1, " ");
      const std::string line = join(place, values[k]);
      const auto form = random() % (k / 1000 % 10 == 0 ? 8 : 20000);
      if (form == 0) lines.insert(lines.end(), {"", "% 1 1 1"});
      lines.push_back(form == 1   ? line + "D0"
                      : form == 2 ? line + " % 7"
                      : form == 3 ? "  " + line + " "
                      : form == 4 ? join(place, "\"", values[k], "\"")
                                  : line);
    }
  }

  std::string text() const {
    std::string all;
    for (const std::string& line : lines) all += line + "\n";
    return all;
  }

  std::vector<std::string> lines;
  std::vector<detail::Index> rows;
  std::vector<detail::Index> columns;
  std::vector<double> values;
};

detail::MatrixFile<double> parsed(const std::string& bytes) {
  const detail::Context ctx = detail::make_context(Kokkos::DefaultHostExecutionSpace());
  return detail::parse_matrix_file<double>(Folder().write("m.mtx", bytes), {}, &ctx);
}

TEST(Parse, KeepsTheOrderOfCleanAndOtherLines) {
  const LongFile file("coordinate real general");
  const std::string text = file.text();
  const std::string windows = replaced(text, '\n', "\r\n");
  for (const std::string& bytes : {text, windows, replaced(text, '\n', "\r"), gzipped(windows),
                                   utf16(text, false), text.substr(0, text.size() - 1)}) {
    const auto found = parsed(bytes);
    EXPECT_TRUE(found.row_indices == file.rows);
    EXPECT_TRUE(found.columns == file.columns);
    EXPECT_TRUE(found.values == file.values);
  }
  const LongFile column("array real general");
  EXPECT_TRUE(parsed(column.text()).values == column.values);
}

TEST(Parse, NamesTheLineOfAFaultAmongCleanLines) {
  const LongFile file("coordinate real skew-symmetric");
  const std::size_t at = file.lines.size() - 1234;
  const std::string mirror_image = join(file.columns[5] + 1, " ", file.rows[5] + 1, " 1");
  for (const auto& [line, message] : std::vector<std::pair<std::string, std::string>>{
           {"0 1 1", "the row index 0 is out of range"},
           {join("2 ", listed + 2, " 1"), "the column index"},
           {"18446744073709551618 1 1", "the row index '18446744073709551618' is too large"},
           {"2 1 1e999", "the value '1e999' is outside"},
           {"2 1 1x", "the value '1x' is not a number"},
           {"2 1", "expected a row, a column and a value"},
           {"2 1 1 1", "expected a row, a column and a value"},
           {"2 2 1", "a skew-symmetric matrix has a zero diagonal"},
           {mirror_image, "both ("}}) {
    LongFile faulty = file;
    faulty.lines[at] = line;
    const std::string text = faulty.text();
    const std::string expected = join(":", at + 1, ": ", message);
    EXPECT_ERROR(parsed(text), expected);
  }
  EXPECT_ERROR(parsed(file.text() + "2 1 1\n2 1 1\n"), join(":", file.lines.size() + 1, ": "));
  const std::string packed = gzipped(file.text());
  EXPECT_ERROR(parsed(packed.substr(0, packed.size() - 100)), "the gzip data is truncated");
}

TEST(Parse, RoundsWholeNumbersAsItDoesOthers) {
  const auto file = detail::parse_matrix_file<float>(
      Folder().write("m.mtx",
                     "%%MatrixMarket matrix array real general\n6 1\n1\n1\n16777219\n9999999999\n"
                     "123456789012345678901\n-0\n"));
  EXPECT_THAT(file.values, testing::ElementsAre(1, 1, 16777220, 1e10F, 123456789012345678901.F, 0));
  EXPECT_TRUE(std::signbit(file.values.back()));
}

}  // namespace
}  // namespace test::clean_lines
