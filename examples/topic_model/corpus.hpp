#pragma once

#include <optional>
#include <random>
#include <spadix/formats/csr.hpp>
#include <string>
#include <vector>

namespace factorize {

struct Corpus {
  spadix::Csr<float> counts;       // documents x words
  std::vector<std::string> words;  // one for each column, or none
  double total = 0;                // of the counts
};

/// Throws if a count is negative or not finite, or the vocabulary does not fit the columns.
Corpus read_corpus(const std::string& file, const std::optional<std::string>& vocab);

/// 18,000 documents with 10 of 1,000 words each. Planted topic "a" owns the words a0 to a99, "b"
/// the words b0 to b99, and so on to "j".
Corpus planted_corpus(std::mt19937_64& random);

}  // namespace factorize
