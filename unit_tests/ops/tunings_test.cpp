// Every variant of the GPU's schedule that the benchmark sweeps, against the oracle.
#include <spadix/ops/sddmm.hpp>
#include <spadix/ops/spmm.hpp>

#include "support/containers.hpp"

namespace test {
namespace {

using spadix::detail::Tuned;

/// Rows of every kind that a team treats differently: runs of empty ones, short ones, some that
/// span several shares, and some that take several rounds, side by side and at both ends.
const Sample& uneven_rows() {
  static const Sample sample = [] {
    Generator random(3);
    std::vector<int> lengths{700, 0, 0, 1, 2100, 600, 512, 511, 128, 96, 95};
    lengths.resize(lengths.size() + 210, 0);
    for (int i = 0; i < 150; ++i) lengths.push_back(random.below(i % 5 == 0 ? 60 : 4));
    lengths.insert(lengths.end(), {1030, 0});
    Sample s;
    s.form = Form::csr;
    s.rows = static_cast<int>(lengths.size());
    s.cols = 37;
    for (int i = 0; i < s.rows; ++i) {
      for (int k = 0; k < lengths[i]; ++k) s.add(i, random.below(s.cols), random.value());
    }
    return s;
  }();
  return sample;
}

struct Variant {
  Tuned kernel;
  bool by_columns;
  std::string text;

  friend std::ostream& operator<<(std::ostream& out, const Variant& v) { return out << v.text; }
};

std::vector<Variant> all_variants() {
  std::vector<Variant> all;
  for (const Tuned kernel : {Tuned::spmv, Tuned::spmm, Tuned::sddmm}) {
    for (const bool by_columns : {false, true}) {
      if (by_columns && kernel == Tuned::spmv) continue;
      all.push_back({kernel, by_columns, ""});
      for (const std::string& text : tuning_variants(kernel, by_columns))
        all.push_back({kernel, by_columns, text});
    }
  }
  return all;
}

class Tunings : public testing::TestWithParam<Variant> {
 protected:
  static spadix::detail::Scheduled<Exec> tuned() {
    return {exec().exec, spadix::detail::Schedule::teams,
            spadix::detail::parse_tuning(GetParam().text)};
  }

  template <class Matrix, class Sparse>
  void expect_product(const Sparse& A, const Mat& a, int width) {
    constexpr double tolerance = tolerance_of<typename Matrix::value_type>;
    const Mat x = random.matrix(a.cols, width);
    const Mat before = random.matrix(a.rows, width);
    const Mat expected = matmul(a, x);
    const auto X = make<Matrix>(x);
    const auto Y = make<Matrix>(before);
    spadix::spmm(tuned(), -2, A, X, 0.5, Y);
    EXPECT_TRUE(same(elements_of(Y), -2 * expected + 0.5 * before, tolerance));
    fill(Y, not_a_number);
    spadix::spmm(tuned(), 1, A, X, 0, Y);
    EXPECT_TRUE(same(elements_of(Y), expected, tolerance));
  }

  template <class Matrix>
  void expect_right(int width) {
    using Scalar = typename Matrix::value_type;
    SCOPED_TRACE(testing::Message() << sizeof(Scalar) << " bytes, width " << width);
    const Sample& s = uneven_rows();
    const auto A = make<Csr<Scalar>>(s);
    if (GetParam().kernel != Tuned::sddmm) {
      expect_product<Matrix>(A, s.dense(), width);
      return expect_product<Matrix>(spadix::transposed(A), transpose(s.dense()), width);
    }
    const Mat u = random.matrix(s.rows, width);
    const Mat v = random.matrix(s.cols, width);
    std::vector<double> expected = s.pick(matmul(u, transpose(v)));
    for (std::size_t p = 0; p < expected.size(); ++p) expected[p] = 2 * expected[p] - s.values[p];
    spadix::sddmm(tuned(), 2, make<Matrix>(u), make<Matrix>(v), -1, A);
    EXPECT_TRUE(near(values_of(A), expected, tolerance_of<Scalar>));
  }

  Generator random{5};
};

TEST_P(Tunings, MatchTheOracle) {
  const bool is_single = GetParam().kernel == Tuned::spmv;
  for (const int width : is_single ? std::vector{1} : std::vector{4, 7, 16, 44, 136}) {
    if (GetParam().by_columns) {
      expect_right<Left<float>>(width);
      expect_right<Left<double>>(width);
    } else {
      expect_right<Dense<float>>(width);
      expect_right<Dense<double>>(width);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Tunings, Tunings, testing::ValuesIn(all_variants()));

TEST(TuningText, NamesWhatItRefuses) {
  EXPECT_EQ(spadix::detail::parse_tuning("threads=128,load=768").load, 768);
  EXPECT_ERROR(spadix::detail::parse_tuning("threads=100"), "'threads=100' is none of threads=64");
}

}  // namespace
}  // namespace test
