// The oracle's versions of the ops that build a linear system.
#pragma once

#include <spadix/grad/systems.hpp>

#include "support/check.hpp"

namespace test {

using spadix::block_matrix;

std::pair<Mat, Mat> dirichlet(const Mat& a, const Mat& b, const Ints& rows, const Mat& values);
Mat block_matrix(const std::vector<std::vector<Mat>>& blocks);

}  // namespace test
