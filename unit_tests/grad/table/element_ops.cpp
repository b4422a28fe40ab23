#include "element_ops.hpp"

#include <cmath>

namespace test {
namespace {

Mat without_line(const Mat& a, int row, int column) {
  return generate({a.rows - 1, a.cols - 1},
                  [&](int i, int j) { return a.at(i < row ? i : i + 1, j < column ? j : j + 1); });
}

double by_minors(const Mat& a) {
  double total = a.rows == 0 ? 1 : 0;
  for (int j = 0; j < a.cols; ++j)
    total += (j % 2 == 0 ? 1 : -1) * a.at(0, j) * by_minors(without_line(a, 0, j));
  return total;
}

}  // namespace

Mat reshape(const Mat& a, const std::vector<int>& extents) {
  Mat result(extents.at(0), extents.at(1));
  result.elements = a.elements;
  return result;
}

Mat permute(const Mat& a, const std::vector<int>& axes) {
  return axes.at(0) == 0 ? a : transpose(a);
}

Mat det(const Mat& a) {
  return generate({1, 1, 0}, [&](int, int) { return by_minors(a); });
}

Mat inv(const Mat& a) {
  const double determinant = by_minors(a);
  return generate({a.rows, a.cols}, [&](int i, int j) {
    return ((i + j) % 2 == 0 ? 1 : -1) * by_minors(without_line(a, j, i)) / determinant;
  });
}

Mat angle(const MatPair& z) {
  return generate({z.re.rows, z.re.cols},
                  [&](int i, int j) { return std::atan2(z.im.at(i, j), z.re.at(i, j)); });
}

}  // namespace test
