// Batches of products and of what goes with them, against the oracle on one member at a time.
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/tensors.hpp"

namespace test {
namespace {

using testing::HasSubstr;
using testing::Not;

Mat softmax_of_rows(const Mat& a) { return stored::softmax(a, 1); }
Expr softmax_of_rows(const Expr& a) { return stored::softmax(a, -1); }

/// A function of two operands, each of which is a batch or is shared, weighted and summed.
template <class Scalar>
class BatchRules : public testing::Test {
 protected:
  static constexpr int members = 5;
  using Members = std::vector<Sample>;

  Members varied(const Sample& sample, int count) {
    Members all(count, sample);
    for (Sample& own : all) {
      for (double& value : own.values) value = random.value();
    }
    return all;
  }
  static Dense<Scalar> rows_of(const Members& all) {
    Mat rows(static_cast<int>(all.size()), static_cast<int>(all[0].values.size()));
    rows.elements.clear();
    for (const Sample& own : all)
      rows.elements.insert(rows.elements.end(), own.values.begin(), own.values.end());
    return make<Dense<Scalar>>(rows);
  }
  static Expr operand(const Members& all, const Expr& rows) {
    const Sample& like = all[0];
    const auto count = static_cast<std::int64_t>(all.size());
    if (like.form == Form::right) {
      return count == 1 ? reshape(rows, {like.rows, like.cols})
                        : reshape(rows, {count, like.rows, like.cols});
    }
    const Expr values = count == 1 ? reshape(rows, {-1}) : rows;
    return like.form == Form::csr ? with_values(make<Csr<Scalar>>(like), values)
                                  : with_values(make<Coo<Scalar>>(like), values);
  }

  /// Returns the plan.
  std::string expect_gradients(const Function& f, const std::array<Members, 2>& x) {
    SCOPED_TRACE(testing::Message() << f.text << ", " << x[0].size() << " and " << x[1].size());
    const Mat like = f.on_oracle({x[0][0].dense(), x[1][0].dense()});
    const Members weights = varied(sample_of(Form::right, like), members);
    double expected = 0;
    std::vector<double> slopes[2];
    for (int b = 0; b < members; ++b) {
      const std::vector<Mat> own{x[0][b % x[0].size()].dense(), x[1][b % x[1].size()].dense()};
      expected += number(sum(f.on_oracle(own) * weights[b].dense()));
      for (const int k : {0, 1}) {
        const auto of_one = [&](const Sample& changed) {
          std::vector<Mat> in = own;
          in[k] = changed.dense();
          return f.on_oracle(in);
        };
        const auto part = finite_differences(of_one, x[k][b % x[k].size()], weights[b].dense());
        slopes[k].resize(x[k].size() * part.size());
        for (std::size_t p = 0; p < part.size(); ++p)
          slopes[k][b % x[k].size() * part.size() + p] += part[p];
      }
    }
    const std::function<Expr(const Expr&, const Expr&)> loss = [&](const Expr& a, const Expr& b) {
      return sum(f.on_exprs({operand(x[0], a), operand(x[1], b)}) *
                 operand(weights, rows_of(weights)));
    };
    const auto [value, da, db] = spadix::value_and_grad(exec(), loss)(rows_of(x[0]), rows_of(x[1]));
    constexpr double tolerance = std::max(1e-7, tolerance_of<Scalar>);
    EXPECT_TRUE(near({value}, {expected}, tolerance));
    EXPECT_TRUE(near(values_of(da), slopes[0], tolerance));
    EXPECT_TRUE(near(values_of(db), slopes[1], tolerance));
    return spadix::explain(exec(), loss)(rows_of(x[0]), rows_of(x[1]));
  }

  /// With either operand shared, and with neither. Each plan has the kernel.
  void expect_all(const Function& f, const Sample& a, const Sample& b, const char* kernel) {
    for (const auto& [first, second] :
         {std::pair(members, members), std::pair(1, members), std::pair(members, 1)}) {
      EXPECT_THAT(expect_gradients(f, {varied(a, first), varied(b, second)}), HasSubstr(kernel));
    }
  }

  Sample dense(int rows, int cols) { return random.sample(Form::right, rows, cols); }
  Sample sparse(int rows, int cols, double density = 0.4, Form form = Form::csr) {
    return random.sample(form, rows, cols, density, Tidiness::clean);
  }
  /// A constant on both sides.
  static auto fixed(const Sample& sample) {
    return [sample](const auto& like) {
      if constexpr (std::is_same_v<std::decay_t<decltype(like)>, Mat>) {
        return sample.dense();
      } else {
        return Expr(make<Csr<Scalar>>(sample));
      }
    };
  }

  Generator random{5};
};
using RuleScalars = testing::Types<float, double>;
TYPED_TEST_SUITE(BatchRules, RuleScalars);

TYPED_TEST(BatchRules, SparseTimesDense) {
  for (const Form form : {Form::csr, Form::coo}) {
    const Sample a = this->sparse(7, 6, 0.6, form);
    for (const int width : {1, 3, 8}) {
      this->expect_all(FUNCTION(matmul(x[0], x[1])), a, this->dense(6, width), "spmm");
      this->expect_all(FUNCTION(matmul(x[1], x[0])), a, this->dense(width, 7), "spmm");
    }
  }
}

TYPED_TEST(BatchRules, DenseProducts) {
  this->expect_all(FUNCTION(matmul(x[0], x[1])), this->dense(1, 9), this->dense(9, 8), "matmul");
  this->expect_all(FUNCTION(matmul(x[0], x[1])), this->dense(8, 9), this->dense(9, 2), "matmul");
}

TYPED_TEST(BatchRules, ProductsUnderAMask) {
  const auto mask = this->fixed(this->sparse(24, 20, 0.05));
  const Function f("M * (a b)", [=](const auto& x) { return mask(x[0]) * matmul(x[0], x[1]); });
  this->expect_all(f, this->dense(24, 2), this->dense(2, 20), "sddmm");
  this->expect_all(f, this->sparse(24, 3), this->dense(3, 20), "masked_adj");
  this->expect_all(f, this->sparse(24, 5), this->sparse(5, 20), "spgemm_adjoint");
}

TYPED_TEST(BatchRules, SparseTimesSparse) {
  this->expect_all(FUNCTION(matmul(x[0], x[1])), this->sparse(7, 6), this->sparse(6, 8), "spgemm");
  this->expect_all(FUNCTION(matmul(x[0], transpose(x[1]))), this->sparse(7, 6), this->sparse(8, 6),
                   "spgemm");
}

// A GPU leaves those to another kernel, and their sums of floats are carried on in double.
TYPED_TEST(BatchRules, SparseProductsWithLongLines) {
  const Sample line = sample_of(Form::csr, Mat(1, 140) + 1);
  this->expect_all(FUNCTION(matmul(x[0], x[1])), line, this->sparse(140, 2), "spgemm");
  const auto mask = this->fixed(this->sparse(140, 12, 0.03));
  const Function f("M * (a^T b)",
                   [=](const auto& x) { return mask(x[0]) * matmul(transpose(x[0]), x[1]); });
  this->expect_all(f, line, this->dense(1, 12), "masked_adj");
}

TYPED_TEST(BatchRules, SoftmaxAndLargestProducts) {
  const Sample a = this->sparse(7, 7);
  const Sample x_like = this->dense(7, 3);
  this->expect_all(FUNCTION(matmul(softmax_of_rows(x[0]), x[1])), a, x_like, "softmax_adjoint");
  this->expect_all(FUNCTION(matmul(softmax_of_rows(transpose(x[0])), x[1])), a, x_like, "softmax");
  this->expect_all(FUNCTION(stored::matmul(x[0], x[1], spadix::Reduce::max)), a, x_like, "winners");
}

TYPED_TEST(BatchRules, ASharedOperandsGradientHasOneMember) {
  const auto plan = [&](const Sample& shared, const Sample& batch) {
    return this->expect_gradients(FUNCTION(matmul(x[1], x[0])),
                                  {this->varied(shared, 1), this->varied(batch, this->members)});
  };
  EXPECT_THAT(plan(this->dense(11, 9), this->sparse(2, 11)), Not(HasSubstr("5 x 11 x 9")));
  EXPECT_THAT(plan(this->dense(11, 9), this->dense(2, 11)), Not(HasSubstr("5 x 11 x 9")));
  const Sample a = this->sparse(11, 9);
  const std::string each = "5 x 1 x " + std::to_string(a.values.size());
  EXPECT_THAT(plan(a, this->dense(2, 11)), Not(HasSubstr(each)));
  EXPECT_THAT(plan(a, this->sparse(2, 11)), Not(HasSubstr(each)));
}

}  // namespace
}  // namespace test
