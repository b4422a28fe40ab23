// The oracle's versions of the ops that build a linear system.
#pragma once

#include <spadix/grad/block_diagonal.hpp>
#include <spadix/grad/systems.hpp>

#include "support/check.hpp"

namespace test {

using spadix::block_diagonal;
using spadix::block_matrix;

std::pair<Mat, Mat> dirichlet(const Mat& a, const Mat& b, const Ints& rows, const Mat& values);
Mat block_matrix(const std::vector<std::vector<Mat>>& blocks);
inline Mat block_diagonal(const std::vector<Mat>& two) {
  return block_matrix({{two.at(0), 0}, {0, two.at(1)}});
}

}  // namespace test
