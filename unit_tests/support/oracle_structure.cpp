#include "oracle_structure.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <spadix/grad/transforms.hpp>

#include "containers.hpp"

namespace test {
namespace {

/// Each term is a value, and the same frozen.
double reduced(const std::vector<std::pair<double, double>>& terms, Reduce reduce) {
  double extreme = terms.empty() ? 0 : terms[0].second;
  for (const auto& term : terms) {
    extreme =
        reduce == Reduce::max ? std::max(extreme, term.second) : std::min(extreme, term.second);
  }
  double total = 0;
  int count = 0;
  for (const auto& [value, fixed] : terms) {
    if ((reduce == Reduce::max || reduce == Reduce::min) && fixed != extreme) continue;
    total += value;
    ++count;
  }
  return reduce == Reduce::sum ? total : total / std::max(count, 1);
}

Mat reduced_lines(const Mat& a, int axis, Reduce reduce) {
  const Mat lines = a.rank == 2 && axis == 0 ? transpose(a) : a;
  return stored::matmul(lines, generate({1, lines.cols, 1}, [](int, int) { return 1; }), reduce);
}

Mat as_one_line(Mat a) {
  a.cols *= std::exchange(a.rows, 1);
  a.rank = 1;
  return a;
}

Mat on_pattern_of(const Mat& like, const Element& element) {
  const Presence present = [&](int i, int j) { return like.has(i, j); };
  return generate(like, element, like.is_sparse ? present : nullptr);
}

Mat shaped_as_values(const Sample& like, const std::vector<double>& values) {
  Mat out = like.form == Form::hybrid ? Mat(static_cast<int>(like.listed_rows.size()), like.cols)
                                      : Mat(1, static_cast<int>(values.size()), 1);
  out.elements = values;
  return out;
}

}  // namespace

Ints::operator spadix::detail::IndexView() const {
  if (rank == 1) return view_of<int>(items);
  const Left<std::int64_t> view("indices", rows, cols);
  set_values(view, {items.begin(), items.end()});
  return view;
}

Ints picks(std::int64_t count, std::int64_t bound) { return ints(picks(1, count, 1, bound).items); }

Ints picks(std::int64_t rows, std::int64_t cols, int axis, std::int64_t bound) {
  constexpr std::int64_t most = 1000;
  Ints indices{2,
               static_cast<int>(axis == 0 && bound == 0 ? 0 : std::min(rows, most)),
               static_cast<int>(axis == 1 && bound == 0 ? 0 : std::min(cols, most)),
               {}};
  for (std::int64_t k = 0; k < std::int64_t{indices.rows} * indices.cols; ++k) {
    indices.items.push_back(static_cast<int>((k % 3 == 2 ? k - 2 : k) * (bound - 1) % bound));
  }
  return indices;
}

// The oracle cannot know the library's draws, so it asks for them once, on a dense matrix of ones.
Mat dropout(const Mat& a, double rate, std::uint64_t seed) {
  static std::map<std::tuple<int, int, double, std::uint64_t>, Mat> known;
  const auto [found, is_new] = known.try_emplace({a.rows, a.cols, rate, seed});
  if (is_new) {
    const spadix::Expr ones = spadix::Expr(Dense<double>("zeros", a.rows, a.cols)) + 1;
    found->second = elements_of(spadix::evaluate<Dense<double>>(exec(), dropout(ones, rate, seed)));
  }
  const Mat& draws = found->second;
  return on_pattern_of(
      a, [&](int i, int j) { return draws.at(i, j) != 0 ? a.at(i, j) / (1 - rate) : 0; });
}

Mat softmax(const Mat& a, int axis) { return stored::softmax(to_dense(a), axis); }
Mat log_softmax(const Mat& a, int axis) { return log(softmax(a, axis)); }
Mat logsumexp(const Mat& a) { return log(sum(exp(a))); }
Mat logsumexp(const Mat& a, int axis) { return log(sum(exp(a), axis)); }

Mat cross_entropy(const Mat& logits, const Ints& labels) {
  return cross_entropy(logits,
                       generate(logits, [&](int i, int j) { return labels.items[i] == j; }));
}

Mat cross_entropy(const Mat& logits, const Mat& targets) {
  return -sum(targets * log_softmax(logits, 1)) / std::max(logits.rows, 1);
}

Mat gather(const Mat& a, int axis, const Ints& indices) {
  return generate({indices.rows, indices.cols, indices.rank}, [&](int i, int j) {
    const int k = indices.items[i * indices.cols + j];
    return a.rank == 2 && axis == 0 ? a.at(k, j) : a.at(i, k);
  });
}

Mat scatter_add(const Mat& a, int axis, const Ints& indices, const Mat& source) {
  Sample added{Form::coo, a.rows, a.cols, {}, {}, {}, {}};
  const bool down = a.rank == 2 && axis == 0;
  for (int i = 0; i < indices.rows; ++i) {
    for (int j = 0; j < indices.cols; ++j) {
      const int k = indices.items[i * indices.cols + j];
      added.add(down ? k : i, down ? j : k, source.at(i, j));
    }
  }
  Mat out = a + added.dense();
  out.rank = a.rank;
  return out;
}

Mat take_rows(const Mat& a, const Ints& indices) {
  if (a.rank == 1) return gather(a, 0, indices);
  const Presence present = [&](int i, int j) { return a.has(indices.items[i], j); };
  return generate(
      {indices.cols, a.cols}, [&](int i, int j) { return a.at(indices.items[i], j); },
      a.is_sparse ? present : nullptr);
}

Mat embedding_bag(const Mat& table, const Ints& indices, const Ints& offsets, Reduce reduce,
                  const Mat& weights) {
  const Mat bags = generate(
      {offsets.cols - 1, indices.cols}, [&](int, int k) { return weights.at(0, k); },
      [&](int b, int k) { return offsets.items[b] <= k && k < offsets.items[b + 1]; });
  return stored::matmul(bags, to_dense(take_rows(table, indices)), reduce);
}

Mat diagonal(const Mat& a) {
  return generate({1, std::min(a.rows, a.cols), 1}, [&](int, int k) { return a.at(k, k); });
}

Mat slice_columns(const Mat& a, int begin, int end) {
  const Presence present = [&](int i, int j) { return a.has(i, begin + j); };
  return generate(
      {a.rows, end - begin, a.rank}, [&](int i, int j) { return a.at(i, begin + j); },
      a.is_sparse ? present : nullptr);
}

Mat concat_columns(const Mat& a, const Mat& b) {
  const Presence present = [&](int i, int j) {
    return j < a.cols ? a.has(i, j) : b.has(i, j - a.cols);
  };
  return generate(
      {a.rows, a.cols + b.cols, a.rank},
      [&](int i, int j) { return j < a.cols ? a.at(i, j) : b.at(i, j - a.cols); },
      a.is_sparse || b.is_sparse ? present : nullptr);
}

Mat concat_columns(const std::vector<Mat>& parts) {
  Mat out = parts[0];
  for (std::size_t k = 1; k < parts.size(); ++k) out = concat_columns(out, parts[k]);
  return out;
}

Mat values(const Mat& like) {
  return like.is_sparse ? shaped_as_values(*like.given, like.given->values) : like;
}

Mat values(const Mat& a, const Mat& like) {
  if (!like.is_sparse) return to_dense(a);
  const Sample& s = *like.given;
  std::vector<double> picked = s.pick(a);
  std::set<std::pair<int, int>> seen;
  for (std::size_t p = 0; p < picked.size(); ++p) {
    if (!seen.emplace(s.row_indices[p], s.columns[p]).second) picked[p] = 0;
  }
  return shaped_as_values(s, picked);
}

Mat with_values(const Mat& like, const Mat& values) {
  if (!like.is_sparse) return to_dense(values);
  Sample sample = *like.given;
  sample.values = values.elements;
  return sample.dense();
}

Mat assemble(const Mat& like, const Mat& contributions) { return with_values(like, contributions); }

// Gauss-Jordan elimination with row exchanges.
Mat solve(const Mat& a, const Mat& b, const spadix::SolveOptions& /*options*/) {
  const int n = a.rows;
  Mat both = to_dense(concat_columns(a, b.rank == 1 ? as_column(b) : b));
  for (int k = 0; k < n; ++k) {
    int pivot = k;
    for (int i = k; i < n; ++i) pivot = std::abs(both(i, k)) > std::abs(both(pivot, k)) ? i : pivot;
    for (int j = 0; j < both.cols; ++j) std::swap(both(k, j), both(pivot, j));
    for (int i = 0; i < n; ++i) {
      const double factor = i == k ? 0 : both(i, k) / both(k, k);
      for (int j = 0; j < both.cols; ++j) both(i, j) -= factor * both(k, j);
    }
  }
  return generate(b, [&](int i, int j) {
    return b.rank == 1 ? both(j, n) / both(j, j) : both(i, n + j) / both(i, i);
  });
}

Mat solve_triangular(const Mat& a, const Mat& b, Triangle triangle, Diagonal diagonal) {
  const auto element = [&](int i, int j) {
    if (i == j) return diagonal == Diagonal::unit ? 1 : a.at(i, j);
    return (i > j) == (triangle == Triangle::lower) ? a.at(i, j) : 0;
  };
  return solve(generate(a, element), b);
}

Mat to_dense(const Mat& a) {
  return generate(a, [&](int i, int j) { return a.at(i, j); });
}

Mat to_csr(const Mat& a) {
  const Mat fixed = frozen(a);
  return generate(
      a, [&](int i, int j) { return a.at(i, j); },
      [&](int i, int j) { return a.is_sparse ? a.has(i, j) : fixed.at(i, j) != 0; });
}

Mat to_coo(const Mat& a) { return to_csr(a); }

Mat to_hybrid(const Mat& a) {
  const Mat counts = sum(stored::map(to_csr(a), [](const Mat&) { return 1; }), 1);
  return generate(
      a, [&](int i, int j) { return a.at(i, j); }, [&](int i, int) { return counts.at(0, i) > 0; });
}

namespace stored {

Mat softmax(const Mat& a, int axis) {
  const Mat powers = map(a, exp);
  const Mat totals = sum(powers, axis);
  return powers / (a.rank == 2 && axis == 1 ? as_column(totals) : totals);
}

Mat log_softmax(const Mat& a, int axis) { return map(stored::softmax(a, axis), log); }
Mat logsumexp(const Mat& a) { return log(sum(map(a, exp))); }
Mat logsumexp(const Mat& a, int axis) { return log(sum(map(a, exp), axis)); }

Mat max(const Mat& a) { return max(as_one_line(a), 0); }
Mat min(const Mat& a) { return min(as_one_line(a), 0); }
Mat mean(const Mat& a) { return stored::mean(as_one_line(a), 0); }
Mat max(const Mat& a, int axis) { return reduced_lines(a, axis, Reduce::max); }
Mat min(const Mat& a, int axis) { return reduced_lines(a, axis, Reduce::min); }
Mat mean(const Mat& a, int axis) { return reduced_lines(a, axis, Reduce::mean); }

Mat map(const Mat& a, const std::function<Mat(const Mat&)>& function) {
  const Mat mapped = function(a);
  return on_pattern_of(a, [&](int i, int j) { return mapped.at(i, j); });
}

Mat matmul(const Mat& a, const Mat& b, Reduce reduce) {
  const Mat right = b.rank == 1 ? as_column(b) : b;
  const Mat a0 = frozen(a);
  const Mat b0 = frozen(right);
  Mat out = generate({a.rows, right.cols, a.rank + b.rank - 2}, [&](int i, int j) {
    std::vector<std::pair<double, double>> terms;
    for (int k = 0; k < a.cols; ++k) {
      if (a.has(i, k) && right.has(k, j))
        terms.emplace_back(a.at(i, k) * right.at(k, j), a0.at(i, k) * b0.at(k, j));
    }
    return reduced(terms, reduce);
  });
  if (b.rank == 1) std::swap(out.rows, out.cols);
  return out;
}

}  // namespace stored
}  // namespace test
