// A dense oracle in long double that carries, with each value and its tangent, a bound on what
// rounding each op as written would add in a given precision. It shares no code with the library.
#pragma once

#include <vector>

#include "support/oracle_structure.hpp"

namespace test::bounded {

using Long = long double;

struct Precision {
  Long epsilon;
  Long least;    // the least subnormal
  Long largest;  // past it, nothing is known
};
/// That of the ops below.
Precision& precision();

struct Ball {
  Long centre = 0;
  Long radius = 0;  // not finite if nothing is known
  /// What the centre would be if no terms cancelled.
  Long terms = 0;
};

struct Dual {
  Ball value;
  Ball tangent;
};

/// An axis of extent 1 repeats. A scalar or a vector is one row.
struct Matrix {
  Matrix(double number);
  Matrix(const Mat& values, const Mat& tangents);
  Matrix(int its_rows, int its_cols, const std::function<Dual(int, int)>& element);

  const Dual& at(int i, int j) const {
    return elements[(rows == 1 ? 0 : i) * cols + (cols == 1 ? 0 : j)];
  }

  int rows;
  int cols;
  std::vector<Dual> elements;
};

Matrix operator+(const Matrix& a, const Matrix& b);
Matrix operator-(const Matrix& a, const Matrix& b);
Matrix operator*(const Matrix& a, const Matrix& b);
Matrix operator/(const Matrix& a, const Matrix& b);
Matrix abs(const Matrix& a);
Matrix relu(const Matrix& a);
Matrix sigmoid(const Matrix& a);
Matrix tanh(const Matrix& a);
Matrix softplus(const Matrix& a);
Matrix matmul(const Matrix& a, const Matrix& b);
Matrix transpose(const Matrix& a);
Matrix sum(const Matrix& a);
Matrix sum(const Matrix& a, int axis);
Matrix norm(const Matrix& a);
Matrix norm(const Matrix& a, int axis);
Matrix take_rows(const Matrix& a, const Ints& indices);
Matrix slice_columns(const Matrix& a, int begin, int end);
Matrix concat_columns(const Matrix& a, const Matrix& b);
inline Matrix as_column(const Matrix& a) { return transpose(a); }
inline Matrix to_dense(const Matrix& a) { return a; }

}  // namespace test::bounded
