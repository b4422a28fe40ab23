#include "row_ops.hpp"

#include <algorithm>

namespace test {

Mat slice_rows(const Mat& a, int begin, int end) {
  return transpose(slice_columns(transpose(a), begin, end));
}

Mat concat_rows(const Mat& a, const Mat& b) {
  return transpose(concat_columns(transpose(a), transpose(b)));
}

Mat cross_entropy(const Mat& logits, const Ints& labels, IgnoredIndex ignored) {
  const Mat logs = log_softmax(logits, 1);
  double total = 0;
  int count = 0;
  for (int i = 0; i < logits.rows; ++i) {
    if (labels.items[i] == ignored.value) continue;
    total -= logs.at(i, labels.items[i]);
    ++count;
  }
  return generate({1, 1, 0}, [&](int, int) { return total / std::max(count, 1); });
}

Mat embedding_bag(const Mat& table, const Ints& indices, const Ints& offsets, Reduce reduce,
                  const Mat& weights, IgnoredIndex padding) {
  std::vector<int> kept;
  std::vector<int> places;
  std::vector<int> starts{0};
  for (int b = 0; b + 1 < offsets.cols; ++b) {
    for (int k = offsets.items[b]; k < offsets.items[b + 1]; ++k) {
      if (indices.items[k] == padding.value) continue;
      kept.push_back(indices.items[k]);
      places.push_back(k);
    }
    starts.push_back(static_cast<int>(kept.size()));
  }
  const Mat kept_weights =
      generate({1, starts.back(), 1}, [&](int, int k) { return weights.at(0, places[k]); });
  return embedding_bag(table, ints(kept), ints(starts), reduce, kept_weights);
}

Ints with_gaps(Ints indices) {
  for (std::size_t k = 1; k < indices.items.size(); k += 3) indices.items[k] = -7;
  return indices;
}

}  // namespace test
