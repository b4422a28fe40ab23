// Seeded random graphs, at magnitudes from 1e-30 to 1e30. SPADIX_GRAPHS sets how many, and
// SPADIX_FIRST_GRAPH the first seed.
#include <cmath>
#include <spadix/spadix.hpp>

#include "bounded.hpp"
#include "support/check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

constexpr int side = 7;

struct Move {
  int op;
  int a;
  int b;
};

/// x[0] and x[1] are sparse, x[2] is dense and nearly x[0], and the last is thin. Each move adds a
/// square matrix that is made from two earlier ones.
template <class T>
std::vector<T> played(const std::vector<Move>& moves, std::vector<T> x) {
  const T thin = x.back();
  x.pop_back();
  for (const Move& move : moves) {
    const T a = x[move.a];
    const T b = x[move.b];
    const std::vector<std::function<T()>> choices{
        [&] { return a + b; },
        [&] { return a - b; },
        [&] { return to_dense(a) - b; },
        [&] { return x[2] - x[0] + a; },
        [&] { return a * b; },
        [&] { return x[move.b % 2] * a; },
        [&] { return a / (abs(b) + 0.5); },
        [&] { return transpose(a) * -0.75; },
        [&] { return matmul(a, b); },
        [&] { return matmul(to_dense(a), b); },
        [&] { return matmul(a, to_dense(b)); },
        [&] { return matmul(thin, transpose(matmul(a, thin))); },
        [&] { return matmul(thin, transpose(thin)) - a; },
        [&] { return a * sum(b); },
        [&] { return a + sum(b, 0); },
        [&] { return a - as_column(sum(b, 1)); },
        [&] { return a * norm(b); },
        [&] { return a * as_column(norm(b, 1)); },
        [&] { return relu(a); },
        [&] { return sigmoid(a); },
        [&] { return tanh(a); },
        [&] { return softplus(a); },
        [&] { return take_rows(a, picks(side, side)); },
        [&] { return concat_columns(slice_columns(a, 2, side), slice_columns(b, 1, 3)); }};
    x.push_back(choices[move.op % choices.size()]());
  }
  return x;
}

template <class T>
T finished(int ending, const T& y) {
  return ending == 0   ? sum(y)
         : ending == 1 ? sum(y, 0)
         : ending == 2 ? sum(y, 1)
         : ending == 3 ? norm(y)
                       : y;
}

struct Tally {
  std::int64_t compared = 0;
  std::int64_t tight = 0;  // of those, with a bound under a thousandth of the value
  std::int64_t past_range = 0;
};

template <class Scalar>
class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : random_(seed) {
    using Limits = std::numeric_limits<Scalar>;
    bounded::precision() = {Limits::epsilon(), Limits::denorm_min(), Limits::max() / 64};
    // Products of several extreme operands leave float's range, so most graphs keep to a part of
    // it.
    const int spread = std::array<int, 4>{0, 3, 8, 30}[random_.below(4)];
    for (int k = 0; k < 2; ++k)
      add_argument(random_.sample(sparse_forms[random_.below(3)], side, side, 0.4, Tidiness::clean),
                   spread);
    const auto nearly = [&](const Sample& x) {
      Mat dense =
          generate({side, side}, [sparse = x.dense()](int i, int j) { return sparse.at(i, j); });
      dense(random_.below(side), random_.below(side)) = 1;
      return sample_of(Form::left, dense);
    };
    arguments_.push_back(nearly(arguments_[0]));
    tangents_.push_back(nearly(tangents_[0]));
    add_argument(random_.sample(Form::right, side, 2), spread);
    for (int known = 3, end = 4 + random_.below(6); known < end; ++known)
      moves_.push_back({random_.below(1000), known - 1 - random_.below(2), random_.below(known)});
    ending_ = random_.below(6);
    // So small a sum is expanded only if no dense array counts as small. The guard then refuses
    // to densify a matrix of next to no entries.
    const bool has_entries = arguments_[0].values.size() > 1 && arguments_[1].values.size() > 1;
    if (random_.below(2) == 0 && has_entries) options_.max_dense_bytes = 0;
  }

  void expect_within_bounds(Tally& tally) const {
    std::vector<bounded::Matrix> exact;
    exact.reserve(arguments_.size());
    for (std::size_t k = 0; k < arguments_.size(); ++k)
      exact.emplace_back(arguments_[k].dense(), tangents_[k].dense());
    const bounded::Matrix wanted = finished(ending_, played(moves_, exact).back());

    const std::function<Expr(const Exprs&)> f = [&](const Exprs& x) {
      return finished(ending_, played(moves_, x).back());
    };
    const Exprs x = expressions(arguments_);
    const Exprs v = expressions(tangents_);
    // The manual gives the error of an expanded sum, and of its tangent, by the sizes of its terms.
    const bool expands = options_.max_dense_bytes == 0;
    expect_within(f(x), wanted, &bounded::Dual::value, expands ? 1e-30L : 0, tally);
    expect_within(std::get<1>(spadix::jvp(exec(), f)(std::tie(x), std::tie(v))), wanted,
                  &bounded::Dual::tangent, expands ? 16 * bounded::precision().epsilon : 0, tally);
  }

  /// One node is read through a mask, by rows, and perhaps whole, beside the graph's own readers.
  void expect_one_value() {
    const Exprs all = played(moves_, expressions(arguments_));
    const Expr& z = all[3 + random_.below(static_cast<int>(moves_.size()))];
    const Mat where = random_.sample(Form::csr, side, side, 0.6, Tidiness::clean).dense();
    const Expr mask = make<Csr<Scalar>>(where);
    const Ints rows = picks(side, side);
    const bool is_whole = random_.below(2) == 0;
    const std::vector<double> found = elements(spadix::concat_columns(
        {to_dense(stored::map(mask, [&](const Expr&) { return z; })), to_dense(take_rows(z, rows)),
         to_dense(is_whole ? z : mask), to_dense(all.back())}));
    const auto read = [&](int part, int i, int j) { return found[(i * 4 + part) * side + j]; };
    for (int k = 0; k < side * side; ++k) {
      const int i = rows.items[k / side];
      const int j = k % side;
      const auto same_number = testing::NanSensitiveDoubleNear(read(1, k / side, j), 0);
      if (where.at(i, j) != 0) {
        EXPECT_THAT(read(0, i, j), same_number);
      }
      if (is_whole) {
        EXPECT_THAT(read(2, i, j), same_number);
      }
    }
  }

 private:
  void add_argument(Sample sample, int spread) {
    const int centre = random_.below(2 * spread + 1) - spread;
    const bool is_mixed = random_.below(3) == 0;
    Sample tangent = sample;
    for (std::size_t p = 0; p < sample.values.size(); ++p) {
      const double size =
          std::pow(10.0, is_mixed ? random_.below(2 * spread + 1) - spread : centre) / 1.1;
      sample.values[p] = static_cast<Scalar>(sample.values[p] * size);
      tangent.values[p] = static_cast<Scalar>(random_.value() * size);
    }
    arguments_.push_back(sample);
    tangents_.push_back(tangent);
  }

  static Exprs expressions(const std::vector<Sample>& samples) {
    Exprs all;
    for (const Sample& sample : samples)
      with_container<Scalar>(sample, [&](const auto& x) { all.emplace_back(x); });
    return all;
  }

  std::vector<double> elements(const Expr& x) const {
    return values_of(spadix::evaluate<Dense<Scalar>>(exec(), x, options_));
  }

  void expect_within(const Expr& x, const bounded::Matrix& wanted,
                     bounded::Ball bounded::Dual::*part, bounded::Long of_terms,
                     Tally& tally) const {
    const std::vector<double> found = elements(x);
    ASSERT_EQ(found.size(), wanted.elements.size());
    for (std::size_t k = 0; k < found.size(); ++k) {
      const bounded::Ball& ball = wanted.elements[k].*part;
      const bounded::Long bound = 2 * ball.radius + of_terms * ball.terms;
      if (!std::isfinite(bound)) {
        ++tally.past_range;
        continue;
      }
      ++tally.compared;
      tally.tight += bound <= std::abs(ball.centre) / 1000 ? 1 : 0;
      ASSERT_LE(std::abs(found[k] - ball.centre), bound)
          << (part == &bounded::Dual::value ? "value " : "tangent ") << k << " is " << found[k]
          << ", not " << ball.centre << ", after" << text();
    }
  }

  std::string text() const {
    std::ostringstream out;
    for (const Move& move : moves_)
      out << " " << move.op % 24 << "(" << move.a << ", " << move.b << ")";
    out << ", ending " << ending_ << ", " << sizeof(Scalar) << " bytes, max_dense_bytes "
        << options_.max_dense_bytes;
    return out.str();
  }

  Generator random_;
  std::vector<Sample> arguments_;
  std::vector<Sample> tangents_;
  std::vector<Move> moves_;
  int ending_;
  spadix::Options options_;
};

unsigned number_from(const char* variable, unsigned otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? static_cast<unsigned>(std::stoul(text)) : otherwise;
}

TEST(RandomGraphs, StayWithinTheErrorOfTheExpressionAsWritten) {
  const unsigned first = number_from("SPADIX_FIRST_GRAPH", 0);
  const unsigned count = number_from("SPADIX_GRAPHS", 2000);
  Tally tally;
  for (unsigned seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const auto run = [&](auto graph) {
      graph.expect_within_bounds(tally);
      graph.expect_one_value();
    };
    seed % 2 == 0 ? run(RandomGraph<float>(seed)) : run(RandomGraph<double>(seed));
  }
  std::cout << tally.compared << " numbers compared, " << tally.tight
            << " of them to three digits or more; " << tally.past_range << " past the range\n";
  EXPECT_GT(2 * tally.tight, tally.compared + tally.past_range);
}

}  // namespace
}  // namespace test
