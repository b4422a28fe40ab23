// The oracle's versions of the ops on small matrices, and of those on the parts of complex numbers.
#pragma once

#include "support/check.hpp"

namespace test {

Mat reshape(const Mat& a, const std::vector<int>& extents);
Mat permute(const Mat& a, const std::vector<int>& axes);
Mat det(const Mat& a);
Mat inv(const Mat& a);

struct MatPair {
  Mat re;
  Mat im;
};
inline MatPair make_complex(const Mat& re, const Mat& im) { return {re + 0 * im, im + 0 * re}; }
inline Mat real(const MatPair& z) { return z.re; }
inline Mat imag(const MatPair& z) { return z.im; }
inline MatPair conj(const MatPair& z) { return {z.re, -z.im}; }
Mat angle(const MatPair& z);

}  // namespace test
