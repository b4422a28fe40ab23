#include "sample.hpp"

#include <algorithm>
#include <array>

namespace test {

void Sample::add(int i, int j, double value) {
  row_indices.push_back(i);
  columns.push_back(j);
  values.push_back(value);
}

Mat Sample::dense() const {
  Mat out(rows, cols, form == Form::number ? 0 : form == Form::vector ? 1 : 2);
  out.is_sparse = form >= Form::csr;
  out.present.resize(out.elements.size());
  out.given = std::make_shared<Sample>(*this);
  for (std::size_t p = 0; p < values.size(); ++p) {
    out(row_indices[p], columns[p]) += values[p];
    out.present[out.place(row_indices[p], columns[p])] = true;
  }
  return out;
}

std::vector<double> Sample::pick(const Mat& matrix) const {
  std::vector<double> picked(values.size());
  for (std::size_t p = 0; p < values.size(); ++p) picked[p] = matrix.at(row_indices[p], columns[p]);
  return picked;
}

std::string Sample::name() const {
  constexpr std::array names{"right",  "left", "strided", "vector",
                             "number", "csr",  "coo",     "hybrid"};
  return names.at(static_cast<int>(form)) + (" " + std::to_string(rows)) + "x" +
         std::to_string(cols);
}

Sample sample_of(Form form, const Mat& matrix) {
  Sample sample{form, matrix.rows, matrix.cols, {}, {}, {}, {}};
  for (int i = 0; i < matrix.rows; ++i) {
    if (form == Form::hybrid) {
      bool has_entry = false;
      for (int j = 0; j < matrix.cols; ++j) has_entry = has_entry || matrix.at(i, j) != 0;
      if (!has_entry) continue;
      sample.listed_rows.push_back(i);
    }
    for (int j = 0; j < matrix.cols; ++j) {
      if (matrix.at(i, j) != 0 || (form != Form::csr && form != Form::coo)) {
        sample.add(i, j, matrix.at(i, j));
      }
    }
  }
  return sample;
}

Mat Generator::matrix(int rows, int cols, int rank) {
  Mat out(rows, cols, rank);
  for (double& x : out.elements) x = value();
  return out;
}

Sample Generator::sample(Form form, int rows, int cols, double density, Tidiness tidiness) {
  if (form == Form::number) return sample_of(form, value());
  if (form == Form::vector) return sample_of(form, matrix(1, cols, 1));
  if (form < Form::csr) return sample_of(form, matrix(rows, cols));

  const bool clean = tidiness == Tidiness::either ? below(4) == 0 : tidiness == Tidiness::clean;
  const int width = form == Form::hybrid ? 1 : cols;
  std::vector<std::pair<int, int>> places;
  for (int i = 0; i < rows; ++i) {
    if (rows > 2 && i % 4 == 1) continue;
    for (int j = 0; j < width; ++j) {
      if (below(1000) >= 1000 * density) continue;
      places.insert(places.end(), !clean && below(5) == 0 ? 2 : 1, {i, j});
    }
  }
  if (tidiness == Tidiness::messy && rows > 0 && width > 0) {
    places.insert(places.end(),
                  {{rows - 1, width - 1}, {0, 0}, {rows - 1, 0}, {rows - 1, width - 1}});
  }
  if (!clean) std::shuffle(places.begin(), places.end(), random_);
  if (form == Form::csr) {
    std::stable_sort(places.begin(), places.end(),
                     [](auto a, auto b) { return a.first < b.first; });
  }

  Sample sample{form, rows, cols, {}, {}, {}, {}};
  for (const auto& [i, j] : places) {
    if (form == Form::hybrid) sample.listed_rows.push_back(i);
    for (int k = j; k < (form == Form::hybrid ? cols : j + 1); ++k) {
      sample.add(i, k, below(10) == 0 || (tidiness == Tidiness::messy && i + k == 0) ? 0 : value());
    }
  }
  return sample;
}

}  // namespace test
