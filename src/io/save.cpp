#include <array>
#include <charconv>
#include <spadix/error.hpp>
#include <spadix/io/file_values.hpp>
#include <spadix/io/file_writer.hpp>
#include <spadix/io/matrix_file.hpp>

namespace spadix::detail {
namespace {

/// A real number gets the fewest digits that read back as the same bits.
template <class Number>
void append(std::string& text, Number number, char after) {
  std::array<char, 32> digits{};
  text.append(digits.data(),
              std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
  text += after;
}

template <class Real>
void append(std::string& text, const Kokkos::complex<Real>& number, char after) {
  append(text, number.real(), ' ');
  append(text, number.imag(), after);
}

}  // namespace

template <class Scalar>
void save_matrix_file(const std::string& path, const MatrixFile<Scalar>& matrix) {
  constexpr std::size_t chunk = std::size_t{1} << 16;
  FileWriter file(path);
  std::string text = join("%%MatrixMarket matrix ", matrix.is_array ? "array" : "coordinate",
                          is_complex_scalar<Scalar> ? " complex" : " real", " general\n",
                          matrix.rows, " ", matrix.cols);
  text += matrix.is_array ? "\n" : join(" ", matrix.values.size(), "\n");
  for (std::size_t p = 0; p < matrix.values.size(); ++p) {
    if (!matrix.is_array) {
      append(text, matrix.row_indices[p] + 1, ' ');
      append(text, matrix.columns[p] + 1, ' ');
    }
    append(text, matrix.values[p], '\n');
    if (text.size() >= chunk) {
      file.write(text);
      text.clear();
    }
  }
  file.write(text);
  file.commit();
}
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define SPADIX_SAVE_FILE(Scalar) \
  template void save_matrix_file(const std::string&, const MatrixFile<Scalar>&);
// NOLINTEND(bugprone-macro-parentheses)
SPADIX_FOR_FILE_SCALARS(SPADIX_SAVE_FILE)

}  // namespace spadix::detail
