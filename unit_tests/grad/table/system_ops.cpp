#include "system_ops.hpp"

namespace test {

std::pair<Mat, Mat> dirichlet(const Mat& a, const Mat& b, const Ints& rows, const Mat& values) {
  if (b.rank == 1) {
    const auto [matrix, column] = dirichlet(a, as_column(b), rows, values);
    return {matrix, sum(column, 1)};
  }
  std::vector<int> mention(a.rows, -1);
  for (int k = 0; k < rows.cols; ++k) mention[rows.items[k]] = k;
  const auto value = [&](int i, int j) {
    return values.rank == 1 ? values.at(0, mention[i]) : values.at(mention[i], j);
  };
  const Mat own = diagonal(a);
  const Mat sizes = sum(abs(a), 1);
  const Mat pivots = own + where(own, 0, where(sizes, sizes, 1));

  const auto entry = [&](int i, int j) {
    if (mention[i] < 0 && mention[j] < 0) return a.at(i, j);
    return i == j ? pivots.at(0, i) : 0;
  };
  const auto load = [&](int i, int j) {
    if (mention[i] >= 0) return pivots.at(0, i) * value(i, j);
    double rest = b.at(i, j);
    for (int k = 0; k < a.cols; ++k) rest -= mention[k] >= 0 ? a.at(i, k) * value(k, j) : 0;
    return rest;
  };
  return {generate({a.rows, a.cols}, entry, [&](int i, int j) { return i == j || a.has(i, j); }),
          generate({b.rows, b.cols}, load)};
}

Mat block_matrix(const std::vector<std::vector<Mat>>& blocks) {
  std::vector<int> heights(blocks.size());
  std::vector<int> widths(blocks[0].size());
  for (std::size_t i = 0; i < heights.size(); ++i) {
    for (std::size_t j = 0; j < widths.size(); ++j) {
      if (blocks[i][j].is_literal) continue;
      heights[i] = blocks[i][j].rows;
      widths[j] = blocks[i][j].cols;
    }
  }
  // For each row or column of the result: its block, and its place in that.
  const auto places = [](const std::vector<int>& extents) {
    std::vector<std::pair<std::size_t, int>> all;
    for (std::size_t block = 0; block < extents.size(); ++block) {
      for (int k = 0; k < extents[block]; ++k) all.emplace_back(block, k);
    }
    return all;
  };
  const auto down = places(heights);
  const auto across = places(widths);
  const auto block = [&](int i, int j) -> const Mat& {
    return blocks[down[i].first][across[j].first];
  };
  return generate(
      {static_cast<int>(down.size()), static_cast<int>(across.size())},
      [&](int i, int j) { return block(i, j).at(down[i].second, across[j].second); },
      [&](int i, int j) {
        return !block(i, j).is_literal && block(i, j).has(down[i].second, across[j].second);
      });
}

}  // namespace test
