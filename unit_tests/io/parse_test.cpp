// The text of Matrix Market files: the ways in which they are saved, and the ways they go wrong.
#include <cmath>
#include <spadix/io/matrix_file.hpp>

#include "io/encodings.hpp"
#include "support/environment.hpp"
#include "support/oracle.hpp"

namespace test {
namespace {

const std::string coordinate = "%%MatrixMarket matrix coordinate real general\n";
const std::string array = "%%MatrixMarket matrix array real general\n";
const std::string clean = coordinate + "% a comment\n2 3 3\n1 1 1.5\n2 2 -250\n1 3 0.125\n";
const Mat clean_matrix{{1.5, 0, 0.125}, {0, -250, 0}};

template <class Scalar = double>
spadix::detail::MatrixFile<Scalar> parse(const std::string& bytes) {
  return spadix::detail::parse_matrix_file<Scalar>(Folder().write("m.mtx", bytes));
}

Mat matrix_in(const std::string& bytes) {
  const auto file = parse(bytes);
  Mat out(static_cast<int>(file.rows), static_cast<int>(file.cols));
  for (int p = 0; p < static_cast<int>(file.values.size()); ++p) {
    out(file.is_array ? p % out.rows : file.row_indices[p],
        file.is_array ? p / out.rows : file.columns[p]) += file.values[p];
  }
  return out;
}

template <class Scalar = double>
Scalar number(const std::string& text) {
  return parse<Scalar>(coordinate + "1 1 1\n1 1 " + text + "\n").values.at(0);
}

TEST(Parse, ReadsEveryWayOfSavingAsTheCleanFile) {
  const std::string windows = replaced(clean, '\n', "\r\n");
  for (const std::string& bytes : {
           clean,
           gzipped(clean),
           windows,
           windows + "\x1A",
           "\xEF\xBB\xBF" + windows,
           utf16(windows, false),
           gzipped(utf16(clean, true)),
           replaced(clean, '\n', "\r"),
           replaced(clean, '\n', " \t\n\n   "),
           replaced(clean, ' ', "\t"),
           replaced(clean, ' ', ","),
           replaced(clean, ' ', " , "),
           replaced(replaced(clean, ' ', ", "), '\n', ",,\n"),
           replaced(clean, ' ', "\xC2\xA0"),
           replaced(clean, '-', "\xE2\x88\x92"),
           replaced(clean, '.', ","),
           replaced(replaced(clean, ' ', ";"), '.', ","),
           clean.substr(0, clean.size() - 1),
           "\n% by hand\n" + clean + "% the end\n",
           "%% MatrixMarket MATRIX Coordinate DOUBLE General\n" + clean.substr(coordinate.size()),
           coordinate + "% caf\xE9\n2 3 3 % size\n1 1 1.5 % first\n%\n2 2 -250\n1 3 .125",
           coordinate + "2.0 3.0 3.0\n1.0e+00 1. 1.5\n+2 02 -2.5e2\n1 3.000000 1.25E-01\n",
           " " + coordinate + "  2  3  3\n  1  1  0.15D+01\n  2  2 -0.25d3\n  1  3 +0.125Q+00\n",
           coordinate + " 2,  3,  3\n 2*1,  1.5\n 2*2,  -250.\n 1,  3,  0.125\n",
           array + "2 3\n1.5\n0\n0\n-250\n0.125\n0\n",
           array + "2 3\n1,5\n0\n0\n-250\n0,125\n0\n",
           array + "2 3\n1.5 0\n0 -250\n0.125 0\n",
           array + "2 3\n 1.5,  2*0.,  -250.,  0.125\n 0.\n",
       }) {
    SCOPED_TRACE(bytes);
    EXPECT_TRUE(same(matrix_in(bytes), clean_matrix));
  }
}

TEST(Parse, CountsLinesAcrossItsBuffers) {
  std::string text = coordinate + "1 1 100000\n";
  for (int k = 1; k < 100'000; ++k) text += k % 3 == 0 ? "1 1 1\n" : "1 1 1.\n";
  text = replaced(text + "1 1 x", '\n', "\r\n");
  for (const std::string& bytes : {text, " " + text, "  " + text, utf16(text, false)}) {
    EXPECT_ERROR(parse(bytes), "m.mtx:100002: the value 'x' is not a number");
  }
}

TEST(Parse, ReadsExtremeAndSpecialNumbers) {
  EXPECT_EQ(number("0.15+101"), 0.15e101);
  EXPECT_EQ(number("-0.15-101"), -0.15e-101);
  EXPECT_EQ(number("1.5E+010"), 1.5e10);
  EXPECT_EQ(number("4.9406564584124654e-324"), 0x1p-1074);
  EXPECT_EQ(number("1e-400"), 0);
  EXPECT_EQ(number<float>("1e-60"), 0);
  EXPECT_EQ(number("+Infinity"), INFINITY);
  EXPECT_EQ(number("-1.#INF00"), -INFINITY);
  for (const char* text : {"NaN", "-nan(ind)", "1.#QNAN", "-1.#IND"}) {
    EXPECT_TRUE(std::isnan(number(text))) << text;
  }
  EXPECT_ERROR(number<float>("1e39"), ":3: the value '1e39' is outside the range of float");
  EXPECT_ERROR(number("1e400"), "outside the range of double");
  EXPECT_ERROR(number("1,234"), "'1,234' is ambiguous");
  EXPECT_ERROR(number("********"), "did not fit the Fortran format");
  for (const char* text : {"1.5x", "1-2", "+", "+-1", "1e", "0x10", "1,234.5", "1.2.3", "2*"}) {
    EXPECT_ERROR(number(text), "is not a number") << text;
  }
  EXPECT_ERROR(number("\x1B[2J"), "'\\x1b[2J'");
}

TEST(Parse, ExpandsEverySymmetry) {
  const std::string banner = "%%MatrixMarket matrix coordinate ";
  for (const char* body : {"real symmetric\n2 2 3\n1 1 5\n2 1 -2\n2 2 7\n",
                           "integer hermitian\n2 2 3\n1 1 5\n1 2 -2\n2 2 7\n"}) {
    EXPECT_TRUE(same(matrix_in(banner + body), {{5, -2}, {-2, 7}}));
    EXPECT_EQ(parse(banner + body).values.size(), 4U);
  }
  EXPECT_TRUE(same(matrix_in(banner + "real skew-symmetric\n3 3 2\n2 1 4\n3 2 -6\n"),
                   {{0, -4, 0}, {4, 0, 6}, {0, -6, 0}}));
  EXPECT_TRUE(same(matrix_in(banner + "pattern symmetric\n3 3 2\n2 1\n2 3\n"),
                   {{0, 1, 0}, {1, 0, 1}, {0, 1, 0}}));
  EXPECT_TRUE(same(matrix_in("%%MatrixMarket matrix array real symmetric\n3 3\n1 2 3\n4 5\n6\n"),
                   {{1, 2, 3}, {2, 4, 5}, {3, 5, 6}}));
  EXPECT_ERROR(parse(banner + "real symmetric\n2 2 2\n1 2 1\n2 1 1\n"),
               ":3: both (1, 2) and (2, 1)");
  EXPECT_ERROR(parse(banner + "real skew-symmetric\n2 2 1\n1 1 3\n"), ":3: a skew-symmetric");
  EXPECT_ERROR(parse(banner + "real symmetric\n2 3 0\n"), ":2: the size is 2 x 3");
}

TEST(Parse, NamesTheFileTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "m.mtx:1: the file ends without a banner"},
      {"2 2 1\n1 1 1\n", "m.mtx:1: expected a banner"},
      {"%%MatrixMarket matrix coordinate real\n", ":1: the banner '%%MatrixMarket matrix coord"},
      {"%%MatrixMarket vector coordinate real general\n", ":1: the banner's object is 'vector'"},
      {"%%MatrixMarket matrix coordinate complex general\n", ":1: the matrix is complex"},
      {"%%MatrixMarket matrix array pattern general\n", ":1: an array cannot"},
      {coordinate + "% only\n", ":2: the file is truncated"},
      {coordinate + "2 2\n", ":2: the size line '2 2' must give rows, columns and entries"},
      {coordinate + "2147483648 1 0\n", ":2: the size is 2147483648 x 1"},
      {coordinate + "2 2 -1\n", ":2: the entry count -1 is negative"},
      {coordinate + "2 2 1e30\n", ":2: the entry count '1e30' is too large"},
      {coordinate + "2 2 999999999999\n1 1 1\n", ":3: the file ends after 1 of the 999999999999"},
      {coordinate + "2 2 1\n1 1 1\n2 2 2\n", ":4: there are more than the 1 entries that line 2"},
      {coordinate + "2 2 2\n1 1 1\n2 2",
       ":4: expected a row, a column and a value, but found '2 2': "
       "the file is truncated"},
      {coordinate + "2 2 1\n1 1 1 0\n", ":3: expected a row, a column and a value"},
      {coordinate + "2 2 1\n3 1 1\n",
       ":3: the row index 3 is out of range: it must be from 1 to 2"},
      {coordinate + "2 2 1\n1 0 1\n",
       "the column index 0 is out of range: it must be from 1 to 2 ("},
      {coordinate + "2 2 1\n1.5 1 1\n", ":3: the row index '1.5' is not written as a whole number"},
      {coordinate + "2000 2 1\n1.000 1 1\n", ":3: the row index '1.000' is not written"},
      {array + "2000000000 2000000000\n1\n", ":3: the file ends after 1 of the"},
      {array + "1 2\n1\n2\n3\n", ":5: there are more than the 2 values"},
      {array + "1 2\n99999999999*1\n", ":3: there are more than the 2 values"},
      {array + "1 2\n1 9223372036854775807*1\n", ":3: there are more than the 2 values"},
      {coordinate + "2 2 1\n99999999999*1\n", ":3: expected a row, a column and a value"},
      {array + "2 3\n1 2 3\n4 5 6\n", ":3: the lines look like the matrix's rows"},
      {"%%MatrixMarket matrix array real symmetric\n3 3\n1\n2 3\n4 5 6\n", ":3: the lines look"},
      {gzipped(clean).substr(0, gzipped(clean).size() - 3), "the gzip data is truncated"},
      {gzipped(clean).replace(gzipped(clean).size() - 8, 4, "oops"), "the gzip data is damaged"},
      {utf16(clean, false) + "x", ":7: the text is not valid UTF-16"},
  };
  for (const auto& entry : cases) EXPECT_ERROR(parse(entry.first), entry.second);

  const Folder folder;
  using spadix::detail::parse_matrix_file;
  EXPECT_ERROR(parse_matrix_file<float>(folder / "none"), "none: cannot open the file: No such");
  EXPECT_ERROR(parse_matrix_file<float>(folder.path()), "cannot read the file: Is a directory");
}

}  // namespace
}  // namespace test
