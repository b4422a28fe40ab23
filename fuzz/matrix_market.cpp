// Any bytes are either refused, or are one valid matrix by every way of reading them.
#include <cmath>
#include <deque>
#include <map>
#include <spadix/io/matrix_file.hpp>
#include <spadix/io/matrix_market.hpp>
#include <spadix/io/part_reader.hpp>

#include "harness.hpp"

namespace fuzz {
namespace {

namespace detail = spadix::detail;
using detail::Offset;
using File = detail::MatrixFile<double>;
using Elements = std::map<std::pair<Offset, Offset>, double>;

/// Valid files that are larger would only slow the search.
constexpr double most_elements = 1024;

bool same_value(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

bool same_file(const File& a, const File& b) {
  return a.is_array == b.is_array && a.rows == b.rows && a.cols == b.cols &&
         a.row_indices == b.row_indices && a.columns == b.columns &&
         std::equal(a.values.begin(), a.values.end(), b.values.begin(), b.values.end(),
                    [](double x, double y) {
                      return same_value(x, y) && std::signbit(x) == std::signbit(y);
                    });
}

template <class Scalar>
bool parses(const std::string& path, detail::MatrixFile<Scalar>& file) {
  return accepts(path, [&] {
    file = detail::parse_matrix_file<Scalar>(path, [&](const detail::DeclaredSize& size) {
      if (size.entries > 0x1p17) throw spadix::Error(path + ": " + size.text());
    });
  });
}

void add_entries(const File& file, Elements& elements) {
  const auto count = static_cast<Offset>(file.values.size());
  require(file.is_array ? count == file.rows * file.cols
                        : file.row_indices.size() == file.values.size() &&
                              file.columns.size() == file.values.size(),
          "each value has a position");
  for (Offset p = 0; p < count; ++p) {
    const Offset i = file.is_array ? p % file.rows : file.row_indices[p];
    const Offset j = file.is_array ? p / file.rows : file.columns[p];
    require(i >= 0 && i < file.rows && j >= 0 && j < file.cols, "each index is in range");
    elements[{i, j}] += file.values[p];
  }
}

/// An absent element is zero.
bool same_elements(Elements a, Elements b) {
  const auto in_b = [&](const auto& x) { return same_value(x.second, b[x.first]); };
  const auto in_a = [&](const auto& x) { return same_value(x.second, a[x.first]); };
  return std::all_of(a.begin(), a.end(), in_b) && std::all_of(b.begin(), b.end(), in_a);
}

/// Reads the file as a Matrix, writes that, and returns what was written.
template <class Matrix>
File through(const std::string& path) {
  const std::string copy = scratch_path("copy.mtx");
  spadix::write_matrix_market(Exec(), copy, spadix::read_matrix_market<Matrix>(Exec(), path));
  return detail::parse_matrix_file<double>(copy);
}

void check_formats(const std::string& path, const File& file, const Elements& elements) {
  using Dense = spadix::Dense<double, Memory>;
  const auto agrees = [&](const File& other) {
    Elements found;
    add_entries(other, found);
    return other.rows == file.rows && other.cols == file.cols && same_elements(found, elements);
  };
  const auto rows = static_cast<double>(file.rows);
  const auto cols = static_cast<double>(file.cols);
  const auto entries = static_cast<double>(file.values.size());

  const File coo = through<spadix::Coo<double, Memory>>(path);
  require(file.is_array ? agrees(coo) : same_file(coo, file), "a Coo keeps the file's entries");
  if (rows <= most_elements) {
    const File csr = through<spadix::Csr<double, Memory>>(path);
    require(agrees(csr) && csr.values.size() == elements.size(), "a Csr adds up repeats");
  }
  if (std::min(rows, entries) * cols <= most_elements) {
    require(agrees(through<spadix::Hybrid<double, Memory>>(path)), "a Hybrid agrees");
  }
  if (rows * cols <= most_elements) {
    require(agrees(through<Dense>(path)), "a view agrees");
  } else if (rows * cols > 0x1p45) {
    require(!accepts(path, [&] { spadix::read_matrix_market<Dense>(Exec(), path); }),
            "a view that no machine can hold is refused");
  }
}

/// As three ranks read it. The whole file's listed entries come before their mirror images.
void check_parts(const std::string& path, const File& file) {
  constexpr int parts = 3;
  std::deque<detail::PartReader<double>> readers;
  std::vector<detail::PartSummary> summaries(parts);
  for (int k = 0; k < parts; ++k)
    summaries[k] = readers.emplace_back(path, k, parts, nullptr).read();
  Offset p = 0;
  for (auto& reader : readers) {
    for (const auto& [i, j, value] : reader.finish(summaries).entries) {
      require(i == file.row_indices.at(p) && j == file.columns.at(p) &&
                  same_value(value, file.values.at(p)),
              "a part has the file's entries, in its order");
      ++p;
    }
  }
  require(p == readers[0].header().listed, "the parts make up the whole");
}

/// The reader takes 64 KiB at a time, and this comment puts that boundary inside the text.
void check_boundary(std::string_view text, bool accepted, const File& file) {
  const bool may_have_mark = text[0] == '\x1F' || (text[0] & 0x80) != 0;
  if (may_have_mark) return;
  const std::size_t before = std::hash<std::string_view>()(text) % text.size();
  const std::string comment = "%" + std::string(0x10000 - 2 - before % 0x8000, 'c') + "\n";
  File shifted;
  require(parses(write_file("shifted.mtx", comment + std::string(text)), shifted) == accepted &&
              same_file(shifted, file),
          "a leading comment changes nothing");
}

/// A complex result takes what a real one does, and whatever it takes survives a write.
void check_complex([[maybe_unused]] const std::string& path, [[maybe_unused]] const File* real) {
#ifndef SPADIX_NO_COMPLEX
  using Complex = Kokkos::complex<double>;
  detail::MatrixFile<Complex> file;
  const bool accepted = parses(path, file);
  require(accepted || real == nullptr, "a real file reads into a complex type");
  if (!accepted || static_cast<double>(file.values.size()) > most_elements) return;
  const auto part = [](const detail::MatrixFile<Complex>& z, bool imaginary) {
    File own{z.is_array, z.rows, z.cols, z.row_indices, z.columns, {}};
    for (const Complex& x : z.values) own.values.push_back(imaginary ? x.imag() : x.real());
    return own;
  };
  require(real == nullptr || same_file(part(file, false), *real), "the real parts are the file's");
  const std::string copy = scratch_path("copy.mtx");
  detail::save_matrix_file(copy, file);
  const auto back = detail::parse_matrix_file<Complex>(copy);
  for (const bool imaginary : {false, true})
    require(same_file(part(back, imaginary), part(file, imaginary)), "a complex file reads back");
#endif
}

void check(std::string_view text) {
  const std::string path = write_file("input.mtx", text);
  File file;
  const bool accepted = parses(path, file);
  if (text.size() % 32 == 1) check_boundary(text, accepted, file);
  check_complex(path, accepted ? &file : nullptr);
  if (!accepted || static_cast<double>(file.values.size()) > most_elements) return;

  Elements elements;
  add_entries(file, elements);
  check_formats(path, file, elements);
  if (!file.is_array) check_parts(path, file);
  if (detail::MatrixFile<float> narrow; parses(path, narrow)) {
    require(narrow.row_indices == file.row_indices && narrow.columns == file.columns,
            "the scalar type does not move an entry");
  } else {
    require(std::any_of(file.values.begin(), file.values.end(),
                        [](double value) { return std::abs(value) > 3.4e38; }),
            "float refuses only what is outside its range");
  }
}

}  // namespace
}  // namespace fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::check({reinterpret_cast<const char*>(data), size});
  return 0;
}
