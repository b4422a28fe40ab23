// The oracle's ops that depend on positions: indexing, formats, and the stored entries.
#pragma once

#include <spadix/grad/expr_ops.hpp>
#include <spadix/ops/solve_options.hpp>

#include "sample.hpp"

namespace test {

using spadix::Diagonal;
using spadix::Reduce;
using spadix::Triangle;

/// Indices for both the oracle and the library.
struct Ints {
  int rank;
  int rows;
  int cols;
  std::vector<int> items;  // by rows

  operator spadix::detail::IndexView() const;
};

inline Ints ints(const std::vector<int>& items) {
  return {1, 1, static_cast<int>(items.size()), items};
}

/// Unsorted indices below `bound`, with repeats. If the bound is 0, the axis that they index is
/// empty.
Ints picks(std::int64_t count, std::int64_t bound);
Ints picks(std::int64_t rows, std::int64_t cols, int axis, std::int64_t bound);

Mat dropout(const Mat& a, double rate, std::uint64_t seed);
Mat softmax(const Mat& a, int axis);
Mat log_softmax(const Mat& a, int axis);
Mat logsumexp(const Mat& a);
Mat logsumexp(const Mat& a, int axis);
Mat cross_entropy(const Mat& logits, const Ints& labels);
Mat cross_entropy(const Mat& logits, const Mat& targets);

Mat gather(const Mat& a, int axis, const Ints& indices);
Mat scatter_add(const Mat& a, int axis, const Ints& indices, const Mat& source);
Mat take_rows(const Mat& a, const Ints& indices);
Mat embedding_bag(const Mat& table, const Ints& indices, const Ints& offsets, Reduce reduce,
                  const Mat& weights = 1);
Mat diagonal(const Mat& a);
Mat slice_columns(const Mat& a, int begin, int end);
Mat concat_columns(const Mat& a, const Mat& b);
Mat concat_columns(const std::vector<Mat>& parts);

Mat values(const Mat& like);
Mat values(const Mat& a, const Mat& like);
Mat with_values(const Mat& like, const Mat& values);
Mat assemble(const Mat& like, const Mat& contributions);
Mat solve(const Mat& a, const Mat& b, const spadix::SolveOptions& options = {});
Mat solve_triangular(const Mat& a, const Mat& b, Triangle triangle, Diagonal diagonal);
Mat to_dense(const Mat& a);
Mat to_csr(const Mat& a);
Mat to_coo(const Mat& a);
Mat to_hybrid(const Mat& a);

namespace stored {

using spadix::stored::log_softmax;
using spadix::stored::logsumexp;
using spadix::stored::map;
using spadix::stored::matmul;
using spadix::stored::max;
using spadix::stored::mean;
using spadix::stored::min;
using spadix::stored::softmax;

Mat softmax(const Mat& a, int axis);
Mat log_softmax(const Mat& a, int axis);
Mat logsumexp(const Mat& a);
Mat logsumexp(const Mat& a, int axis);
Mat max(const Mat& a);
Mat max(const Mat& a, int axis);
Mat min(const Mat& a);
Mat min(const Mat& a, int axis);
Mat mean(const Mat& a);
Mat mean(const Mat& a, int axis);
Mat map(const Mat& a, const std::function<Mat(const Mat&)>& function);
Mat matmul(const Mat& a, const Mat& b, Reduce reduce);

}  // namespace stored
}  // namespace test
