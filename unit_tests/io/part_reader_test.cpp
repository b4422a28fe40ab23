// A file read in parts gives the entries, or the error, of the file read whole.
#include <gmock/gmock.h>

#include <deque>
#include <spadix/io/part_reader.hpp>

#include "io/encodings.hpp"

namespace test::file_parts {
namespace {

namespace detail = spadix::detail;
using detail::join;

const std::string banner = "%%MatrixMarket matrix coordinate ";

/// The listed entries as text, or the error.
std::string read_whole(const std::string& path) try {
  detail::LineReader lines(path);
  detail::FieldReader fields(lines);
  const auto listed = static_cast<std::size_t>(read_matrix_header(lines, fields).listed);
  const auto file = detail::parse_matrix_file<float>(path);
  std::string text;
  for (std::size_t p = 0; p < listed; ++p)
    text += join(file.row_indices[p], " ", file.columns[p], " ", file.values[p], ";");
  return text;
} catch (const spadix::Error& error) {
  return error.what();
}

std::string read_in_parts(const std::string& path, int parts) try {
  std::deque<detail::PartReader<float>> readers;
  std::vector<detail::PartSummary> summaries(parts);
  for (int k = 0; k < parts; ++k)
    summaries[k] = readers.emplace_back(path, k, parts, nullptr).read();
  std::string text;
  std::vector<detail::UpperEntry> upper;
  std::vector<std::pair<detail::Index, detail::Index>> mirrored;
  for (int k = parts; k-- > 0;) {  // backwards, to show that no later part reports a fault
    const auto part = readers[k].finish(summaries);
    std::string own;
    for (const auto& [i, j, value] : part.entries) {
      own += join(i, " ", j, " ", value, ";");
      if (i > j) mirrored.emplace_back(j, i);
    }
    text.insert(0, own);
    upper.insert(upper.begin(), part.upper.begin(), part.upper.end());
  }
  if (const auto* twice = first_in_both_triangles(upper, mirrored))
    refuse_both_triangles(readers[0].lines(), *twice);
  return text;
} catch (const spadix::Error& error) {
  return error.what();
}

/// With more parts than the entries have bytes, there is a cut at every byte.
void expect_parts_like_whole(const std::string& text, const char* expected) {
  const Folder folder;
  const std::string windows = replaced(text, '\n', "\r\n");
  const bool is_ascii = std::all_of(text.begin(), text.end(), [](char c) { return c >> 7 == 0; });
  for (const std::string& bytes : {text, windows, replaced(text, '\n', "\r"), "\xEF\xBB\xBF" + text,
                                   gzipped(windows), is_ascii ? utf16(text, true) : text}) {
    const std::string path = folder.write("m.mtx", bytes);
    const std::string whole = read_whole(path);
    EXPECT_THAT(whole, testing::HasSubstr(expected));
    for (const int parts : {1, 2, 3, 4, 5, 7, 11, static_cast<int>(windows.size())})
      EXPECT_EQ(read_in_parts(path, parts), whole) << parts << " parts of " << bytes;
  }
}

TEST(Parts, HaveTheEntriesOfTheWholeWhereverTheyAreCut) {
  expect_parts_like_whole(banner + "real general\n% a\n3 3 3\n\n1 1 1\n% b\n\n\n3 2 2 % c\n2 2 3",
                          "0 0 1;2 1 2;1 1 3;");
  expect_parts_like_whole(banner + "real general\n3 3 4\n1,2,5\n1;3;1,5\n3*2\n\"3\" 1.0 1D1\n\x1A",
                          "0 1 5;0 2 1.5;1 1 2;2 0 10;");
  expect_parts_like_whole(banner +
                              "real skew-symmetric\n3 3 2\n2\xC2\xA0 1 \xE2\x88\x92"
                              "4\n1 3 1\n\n",
                          "1 0 -4;0 2 1;");
  expect_parts_like_whole(banner + "pattern symmetric\n3 3 2\n2 1\n2 3\n", "1 0 1;1 2 1;");
  for (const char* empty : {"real general\n3 3 0", "real general\n3 3 0\n% none\n"})
    expect_parts_like_whole(banner + empty, "");
}

TEST(Parts, ReportTheFirstFaultOfTheWhole) {
  const std::string general = banner + "real general\n3 3 3\n1 1 1\n\n";
  expect_parts_like_whole(general + "2 2 2\n% end\n", ":6: the file ends after 2 of the 3");
  expect_parts_like_whole(general + "2 2 2\n3 3 3\n1 x 1\n9 9 9\n",
                          ":7: there are more than the 3");
  expect_parts_like_whole(general + "2 2 2\n3 3 3\n1 2 1\n", ":7: there are more than the 3");
  expect_parts_like_whole(general + "2 4 2\n0 1 1\n", ":5: the column index 4 is out of range");
  expect_parts_like_whole(general + "2 2\n% end\n\n", "'2 2': the file is truncated");
  expect_parts_like_whole(general + "2 2\n% more\n\n3 3 3\n", ":5: expected a row");
  expect_parts_like_whole(general + "2 2 2\n3 3 1e50\n", ":6: the value '1e50' is outside");
  expect_parts_like_whole(banner + "real general\n3 3 1", ":2: the file ends after 0 of the 1");
  expect_parts_like_whole(banner + "pattern symmetric\n3 3 4\n2 1\n\n2 3\n1 2\n3 2\n",
                          ":5: both (2, 3) and (3, 2)");
}

TEST(Parts, ReportDamagedGzipData) {
  const Folder folder;
  std::string text = banner + "pattern general\n1 1 40000\n";
  for (int k = 0; k < 40'000; ++k) text += "1 1\n";
  const std::string bytes = gzipped(text);
  const std::string path = folder.write("m.mtx", bytes.substr(0, bytes.size() - 3));
  EXPECT_EQ(read_in_parts(path, 3), path + ": the gzip data is truncated");
}

TEST(Parts, CountBlankLinesAcrossTheirCuts) {
  const Folder folder;
  const auto with_blanks = [&](std::size_t count) {
    return folder.write(
        "m.mtx", banner + "pattern general\n2 2 2\n1 1\n" + std::string(count, '\n') + "2 2");
  };
  constexpr std::size_t most = detail::SkippedText::most_lines;
  EXPECT_EQ(read_in_parts(with_blanks(most), 3), "0 0 1;1 1 1;");
  EXPECT_THAT(read_in_parts(with_blanks(most + 1), 3),
              testing::HasSubstr(join(":", most + 4, ": comments and blank lines go on")));
}

}  // namespace
}  // namespace test::file_parts
