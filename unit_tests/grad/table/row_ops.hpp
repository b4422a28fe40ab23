// The oracle's versions of the ops on rows, and of those that ignore an index.
#pragma once

#include "support/oracle_structure.hpp"

namespace test {

using spadix::IgnoredIndex;

Mat slice_rows(const Mat& a, int begin, int end);
Mat concat_rows(const Mat& a, const Mat& b);
Mat cross_entropy(const Mat& logits, const Ints& labels, IgnoredIndex ignored);
Mat embedding_bag(const Mat& table, const Ints& indices, const Ints& offsets, Reduce reduce,
                  const Mat& weights, IgnoredIndex padding);

/// With every third index replaced by -7.
Ints with_gaps(Ints indices);

}  // namespace test
