#pragma once

#include <spadix/formats/dense.hpp>
#include <string>
#include <vector>

namespace factorize {

/// Prints each topic's share of the counts and its leading words, the largest topic first. Without
/// words it prints column numbers, counted from 1 as in the file.
void print_topics(const spadix::Dense<float>& W, const spadix::Dense<float>& H,
                  const std::vector<std::string>& words);

}  // namespace factorize
