// Test inputs on the host, in a form that any format can be built from.
#pragma once

#include <random>
#include <string>

#include "oracle.hpp"

namespace test {

enum class Form { right, left, strided, vector, number, csr, coo, hybrid };

inline const std::vector<Form> dense_forms{Form::right, Form::left, Form::strided};
inline const std::vector<Form> sparse_forms{Form::csr, Form::coo, Form::hybrid};
inline const std::vector<Form> matrix_forms{Form::right, Form::left, Form::strided,
                                            Form::csr,   Form::coo,  Form::hybrid};

struct Sample {
  Form form = Form::right;
  int rows = 0;
  int cols = 0;
  // One of each for every stored value. A dense sample stores all its elements, by rows.
  std::vector<int> row_indices;
  std::vector<int> columns;
  std::vector<double> values;
  std::vector<int> listed_rows;  // hybrid only

  void add(int i, int j, double value);
  Mat dense() const;
  /// The elements of `matrix` at this sample's entries.
  std::vector<double> pick(const Mat& matrix) const;
  std::string name() const;
};

/// Every element or, in a sparse form, those that are not zero.
Sample sample_of(Form form, const Mat& matrix);

enum class Tidiness { either, clean, messy };

/// Seeded inputs. The values lie in [-1, 1] and are exact in float.
class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  int below(int bound) { return static_cast<int>(random_() % bound); }
  double value() { return (below(2001) - 1000) / 1024.0; }
  Mat matrix(int rows, int cols, int rank = 2);

  /// A sparse sample has empty rows and stored zeros. Unless it is clean, it is unsorted and has
  /// repeats. A vector has `cols` elements.
  Sample sample(Form form, int rows, int cols, double density = 0.4,
                Tidiness tidiness = Tidiness::either);

 private:
  std::mt19937 random_;
};

}  // namespace test
