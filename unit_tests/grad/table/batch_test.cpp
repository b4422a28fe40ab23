// Every op on batches, against the oracle for matrices; and random graphs of the ops that cross
// members. --gtest_random_seed chooses other cases.
#include <cmath>
#include <numeric>
#include <spadix/grad/transforms.hpp>

#include "batch_ops.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

/// Enough for a CPU to run the ops of small dense members as one kernel, with some left over.
constexpr int many_members = 9;

Generator batch_generator(std::size_t test) {
  return Generator(static_cast<unsigned>(test) + 1000 * testing::GTEST_FLAG(random_seed));
}

/// The table's arguments, of which some have a set of values for each member.
class BatchCase {
 public:
  BatchCase(const BatchOp& op, std::vector<Sample> samples, int members, Generator& random)
      : op_(op), samples_(std::move(samples)), members_(members) {
    const bool keeps_signs = (op.row->traits & (positive | invertible)) != 0;
    const auto is_of_matrix = [](const Sample& s) {
      return s.form < Form::vector || s.form >= Form::csr;
    };
    // Indices for each member need a batch.
    const bool may_share = op.seen == Seen::each || std::string(op.row->name).find("scatter") != 0;
    int surely = 0;
    do surely = random.below(static_cast<int>(samples_.size()));
    while (!is_of_matrix(samples_[surely]));
    for (const Sample& s : samples_) {
      const bool is_batch =
          is_of_matrix(s) && (&s == &samples_[surely] || !may_share || random.below(2) == 0);
      Tensor& x = arguments.emplace_back();
      x.layout = s.form < Form::vector ? s.form : dense_forms[random.below(3)];
      if (is_batch) x.shape = {members};
      if (s.form == Form::hybrid)
        x.shape.push_back(static_cast<std::int64_t>(s.listed_rows.size()));
      if (s.form < Form::vector) x.shape.push_back(s.rows);
      const bool is_list = s.form == Form::csr || s.form == Form::coo;
      if (s.form != Form::number)
        x.shape.push_back(is_list ? static_cast<std::int64_t>(s.values.size()) : s.cols);
      for (int b = 0; b < (is_batch ? members : 1); ++b) {
        for (const double v : s.values) {
          const double sign = keeps_signs || random.below(3) > 0 ? 1 : -1;
          x.elements.push_back(static_cast<float>(sign * v * (1 + random.value() / 8)));
        }
      }
      are_batches_.push_back(is_batch);
      text += ", " + (is_batch ? std::to_string(members) + " of " : "") + s.name();
    }
  }

  /// The arguments are the values, which go on the samples' patterns.
  TensorFunction function() const {
    Exprs patterns;
    for (const Sample& s : samples_) patterns.push_back(s.form >= Form::csr ? expr_of(s) : Expr(0));
    return [this, patterns](Exprs x) {
      for (std::size_t k = 0; k < x.size(); ++k) {
        if (samples_[k].form >= Form::csr) x[k] = with_values(patterns[k], x[k]);
      }
      return op_.function(x);
    };
  }

  /// One for each member, or one in all.
  std::vector<Mat> results(const Tensors& x) const {
    std::vector<Mat> all;
    for (int b = 0; b < (op_.seen == Seen::each ? members_ : 1); ++b) {
      std::vector<Mat> operands;
      operands.reserve(x.size());
      for (std::size_t k = 0; k < x.size(); ++k) {
        const bool is_joined = op_.seen != Seen::each && is_matrix(op_.row->roles[k]);
        operands.push_back(is_joined ? joined(x, k) : member(x, k, b));
      }
      all.push_back(op_.oracle(operands));
    }
    return all;
  }

  void check(bool in_float) const {
    SCOPED_TRACE(op_.row->name + text);
    const auto oracle = [&](const Tensors& x) {
      std::vector<double> all;
      for (const Mat& y : results(x)) all.insert(all.end(), y.elements.begin(), y.elements.end());
      return all;
    };
    try {
      check_tensors(function(), oracle, arguments, in_float);
      if (op_.seen == Seen::each && members_ > 0) check_shape_and_pattern();
    } catch (const spadix::Error& error) {
      ADD_FAILURE() << error.what();
    }
  }

  Exprs inputs() const {
    Exprs all;
    for (const Tensor& x : arguments) all.push_back(tensor_expr(x));
    return all;
  }

  Tensors arguments;
  std::string text;

 private:
  Mat member(const Tensors& x, std::size_t k, int b) const {
    Sample own = samples_[k];
    const auto first = static_cast<std::ptrdiff_t>(are_batches_[k] ? b * own.values.size() : 0);
    std::copy_n(x[k].elements.begin() + first, own.values.size(), own.values.begin());
    return own.dense();
  }

  Mat joined(const Tensors& x, std::size_t k) const {
    const Sample& s = samples_[k];
    Mat all =
        op_.seen == Seen::tall ? Mat(members_ * s.rows, s.cols) : Mat(members_, s.rows * s.cols);
    all.is_sparse = s.form >= Form::csr;
    all.elements.clear();
    for (int b = 0; b < members_; ++b) {
      const Mat own = member(x, k, b);
      all.elements.insert(all.elements.end(), own.elements.begin(), own.elements.end());
      all.present.insert(all.present.end(), own.present.begin(), own.present.end());
    }
    return all;
  }

  void check_shape_and_pattern() const {
    const Expr y = function()(inputs());
    const std::vector<Mat> expected = results(arguments);
    ASSERT_EQ(y.rank(), expected[0].rank + 1);
    EXPECT_EQ(y.extent(0), members_);
    EXPECT_EQ(y.extent(-1), expected[0].rank > 0 ? expected[0].cols : members_);
    const auto one = [](const auto&) { return 1.0; };
    std::vector<double> present;
    for (const Mat& own : expected) {
      const Mat ones = stored::map(own, one);
      present.insert(present.end(), ones.elements.begin(), ones.elements.end());
    }
    EXPECT_EQ(tensor_elements(stored::map(y, one)), present) << "the pattern";
  }

  const BatchOp& op_;
  std::vector<Sample> samples_;
  int members_;
  std::vector<bool> are_batches_;
};

using BatchTable = testing::TestWithParam<std::size_t>;

TEST_P(BatchTable, MatchesTheOracle) {
  const BatchOp& op = batch_ops()[GetParam()];
  Generator random = batch_generator(GetParam());
  for (const Form form : table_forms) {
    const auto inputs = table_inputs(*op.row, form);
    const int variants = (op.row->traits & needs_columns) != 0 ? 4 : 6;
    // The first two variants of each combination of formats have entries.
    const auto some = [&](int among) {
      const int combination = random.below(static_cast<int>(inputs.size()) / variants);
      return inputs[combination * variants + random.below(among)];
    };
    BatchCase(op, some(1), 3, random).check(false);
    BatchCase(op, some(2), form == Form::right ? many_members : 2, random).check(true);
    BatchCase(op, some(variants), random.below(3), random).check(false);
  }
}

TEST_P(BatchTable, LaunchesNoKernelForEachMember) {
  const BatchOp& op = batch_ops()[GetParam()];
  if ((op.row->traits & by_member) != 0) return;
  for (const Form form : {Form::right, Form::coo}) {
    const std::vector<Sample> samples = table_inputs(*op.row, form)[0];
    const auto launches = [&](int members) {
      Generator random = batch_generator(GetParam());
      const BatchCase all(op, samples, members, random);
      const TensorFunction f = all.function();
      const TensorFunction loss = [&](const Exprs& x) { return sum(sin(f(x))); };
      const Expr slope = std::get<0>(spadix::grad(exec(), loss)(all.inputs()))[0];
      const Recorder recorder;
      tensor_elements(slope);
      return recorder.kernels;
    };
    const std::size_t few = launches(20).size();
    EXPECT_THAT(launches(60), testing::SizeIs(testing::Lt(few + 30))) << op.row->name;
  }
}

INSTANTIATE_TEST_SUITE_P(Table, BatchTable, testing::Range<std::size_t>(0, batch_ops().size()));

using TensorPlace = std::vector<std::int64_t>;

/// Axes of extent 1 repeat, and missing ones are in front.
double element_at(const Tensor& x, const TensorPlace& place) {
  std::int64_t k = 0;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis)
    k = k * x.shape[axis] + place[place.size() - x.shape.size() + axis] % x.shape[axis];
  return x.elements.at(k);
}

Tensor tabulated(const TensorPlace& shape, const std::function<double(TensorPlace)>& element) {
  Tensor y{shape, {}};
  y.elements.resize(std::accumulate(shape.begin(), shape.end(), 1L, std::multiplies<>()));
  for (std::size_t k = 0; k < y.elements.size(); ++k) {
    TensorPlace place(shape.size());
    auto rest = static_cast<std::int64_t>(k);
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
      place[axis] = rest % shape[axis];
    y.elements[k] = element(place);
  }
  return y;
}

/// Changes a value, given all the arguments, for the library and for the oracle.
struct TensorStep {
  std::string name;
  std::function<Expr(const Expr&, const Exprs&)> on_expr;
  std::function<Tensor(const Tensor&, const Tensors&)> on_tensor;
};

TensorStep reshape_step(Generator& random, const Tensor& y) {
  TensorPlace shape(1 + std::min(random.below(4), 2), 1);
  auto left = static_cast<std::int64_t>(y.elements.size());
  for (std::int64_t prime = 2; left > 1; ++prime) {
    for (; left % prime == 0; left /= prime)
      shape[random.below(static_cast<int>(shape.size()))] *= prime;
  }
  return {"reshape", [=](const Expr& x, const Exprs&) { return reshape(x, shape); },
          [=](const Tensor& x, const Tensors&) {
            return Tensor{shape, x.elements};
          }};
}

TensorStep permute_step(Generator& random, const Tensor& y) {
  TensorPlace axes(y.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  for (int k = random.below(6); k > 0; --k) std::next_permutation(axes.begin(), axes.end());
  TensorPlace shape;
  for (const std::int64_t axis : axes) shape.push_back(y.shape[axis]);
  return {"permute", [=](const Expr& x, const Exprs&) { return permute(x, axes); },
          [=](const Tensor& x, const Tensors&) {
            return tabulated(shape, [&](const TensorPlace& to) {
              TensorPlace from(to.size());
              for (std::size_t k = 0; k < to.size(); ++k) from[axes[k]] = to[k];
              return element_at(x, from);
            });
          }};
}

/// With a new argument, which may be longer on an axis of extent 1, and shorter on any other.
TensorStep broadcast_step(Generator& random, const Tensor& y, Tensors& arguments) {
  TensorPlace all = y.shape;
  all.insert(all.begin(), random.below(4 - static_cast<int>(all.size())), 1);
  TensorPlace own = all;
  for (std::size_t axis = 0; axis < all.size(); ++axis) {
    if (all[axis] == 1 && y.elements.size() < 40) all[axis] = 1 + random.below(3);
    own[axis] = all[axis] == own[axis] && random.below(2) == 0 ? 1 : all[axis];
  }
  while (!own.empty() && all.size() == y.shape.size() && own[0] == 1) own.erase(own.begin());
  const std::size_t k = arguments.size();
  arguments.push_back(random_tensor(random, own));
  const bool adds = random.below(2) == 0;
  return {adds ? "add" : "multiply",
          [=](const Expr& x, const Exprs& in) { return adds ? sin(x + in[k]) : in[k] * x; },
          [=](const Tensor& x, const Tensors& in) {
            return tabulated(all, [&](const TensorPlace& at) {
              const double a = element_at(x, at);
              const double b = element_at(in[k], at);
              return adds ? std::sin(a + b) : a * b;
            });
          }};
}

TensorStep line_step(Generator& random, const Tensor& y) {
  const int axis = random.below(static_cast<int>(y.shape.size()));
  const int kind = random.below(3);
  const auto on_expr = [=](const Expr& x, const Exprs&) {
    return kind == 0 ? softmax(x, axis) : kind == 1 ? sum(x, axis) : logsumexp(x, axis);
  };
  const auto on_tensor = [=](const Tensor& x, const Tensors&) {
    TensorPlace shape = x.shape;
    if (kind != 0) shape[axis] = 1;
    Tensor result = tabulated(shape, [&](TensorPlace at) {
      const double own = element_at(x, at);
      double total = 0;
      for (at[axis] = 0; at[axis] < x.shape[axis]; ++at[axis])
        total += kind == 1 ? element_at(x, at) : std::exp(element_at(x, at));
      return kind == 0 ? std::exp(own) / total : kind == 1 ? total : std::log(total);
    });
    if (kind != 0) result.shape.erase(result.shape.begin() + axis);
    return result;
  };
  return {"along " + std::to_string(axis) + " of kind " + std::to_string(kind), on_expr, on_tensor};
}

/// With a new argument, which may be a batch.
TensorStep product_step(Generator& random, const Tensor& y, Tensors& arguments) {
  const std::int64_t inner = y.shape.back();
  const std::int64_t members = y.shape.size() == 3 ? y.shape[0] : 2;
  const TensorPlace shape{members, y.shape[y.shape.size() - 2], 1 + random.below(3)};
  const bool is_shared = y.shape.size() == 3 && random.below(2) == 0;
  const std::size_t k = arguments.size();
  arguments.push_back(random_tensor(
      random, is_shared ? TensorPlace{inner, shape[2]} : TensorPlace{members, inner, shape[2]}));
  return {"matmul", [=](const Expr& x, const Exprs& in) { return matmul(x, in[k]); },
          [=](const Tensor& x, const Tensors& in) {
            return tabulated(shape, [&](const TensorPlace& at) {
              double total = 0;
              for (std::int64_t p = 0; p < inner; ++p)
                total += element_at(x, {at[0], at[1], p}) * element_at(in[k], {at[0], p, at[2]});
              return total;
            });
          }};
}

using BatchGraphs = testing::TestWithParam<std::size_t>;

TEST_P(BatchGraphs, MatchTheOracle) {
  Generator random = batch_generator(GetParam());
  const int members = GetParam() % 3 == 0 ? many_members : 1 + random.below(4);
  Tensors arguments{random_tensor(random, {members, 1 + random.below(4), 1 + random.below(4)})};
  std::vector<TensorStep> steps;
  std::string text = testing::PrintToString(arguments[0].shape);
  for (Tensor y = arguments[0]; steps.size() < 7;) {
    const int kind = random.below(7);
    const std::size_t rank = y.shape.size();
    steps.push_back(kind == 0               ? reshape_step(random, y)
                    : kind <= 2 && rank > 1 ? permute_step(random, y)
                    : kind == 3 && rank > 1 ? product_step(random, y, arguments)
                    : kind == 4 && rank > 0 ? line_step(random, y)
                                            : broadcast_step(random, y, arguments));
    y = steps.back().on_tensor(y, arguments);
    text += ", " + steps.back().name + " gives " + testing::PrintToString(y.shape);
  }
  SCOPED_TRACE(text);
  const auto function = [&](const Exprs& x) {
    Expr y = x[0];
    for (const TensorStep& step : steps) y = step.on_expr(y, x);
    return y;
  };
  const auto oracle = [&](const Tensors& x) {
    Tensor y = x[0];
    for (const TensorStep& step : steps) y = step.on_tensor(y, x);
    return y.elements;
  };
  spadix::Options options;
  if (GetParam() % 2 == 1) options.max_dense_bytes = 0;  // then no array is too small for a rewrite
  EXPECT_GT(check_tensors(function, oracle, arguments, false, options), 0U);
}

INSTANTIATE_TEST_SUITE_P(Table, BatchGraphs, testing::Range<std::size_t>(0, 150));

}  // namespace
}  // namespace test
