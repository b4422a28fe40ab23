// Every op of the table on complex and mixed arguments. It refuses them, or its value is the
// analytic continuation of the real oracle's and its derivatives match differences of that value.
#include <spadix/grad/transforms.hpp>

#include "ops.hpp"
#include "support/tensors.hpp"

namespace test {
namespace {

bool starts_with(const std::string& text, const std::string& start) {
  return text.compare(0, start.size(), start) == 0;
}

/// The rows whose names start so refuse complex numbers among these arguments, as this op.
struct RefusingRows {
  const char* start;
  const char* op;
  unsigned arguments = ~0U;
  const char* cause = "complex";
};

const std::vector<RefusingRows> refusing_rows{
    {"a > b", "operator< or >"},
    {"a >= b", "operator<= or >="},
    {"make_complex", "make_complex"},
    {"softplus", "softplus"},
    {"log_sigmoid", "log_sigmoid"},
    {"erf", "erf"},
    {"gelu", "gelu"},
    {"elu", "elu"},
    {"clamp", "clamp"},
    {"relu", "relu"},
    {"leaky_relu", "leaky_relu"},
    {"maximum", "maximum"},
    {"minimum", "minimum"},
    {"where(c, a, b)", "operator< or >", 0b1},
    {"where(c, a, 0)", "where", 0b1},
    {"softmax", "softmax"},
    {"log_softmax", "log_softmax"},
    {"logsumexp", "logsumexp"},
    {"cross_entropy", "cross_entropy"},
    {"stored::softmax", "stored::softmax"},
    {"stored::log_softmax", "stored::log_softmax"},
    {"stored::logsumexp", "stored::logsumexp"},
    {"stored::max", "stored::max"},
    {"stored::min", "stored::min"},
    {"stored::matmul(a, b, max)", "stored::matmul"},
    {"stored::matmul(a, b, min)", "stored::matmul"},
    {"stored::matmul(a, v, max)", "stored::matmul"},
    {"embedding_bag, max", "embedding_bag"},
    {"embedding_bag, min", "embedding_bag"},
    {"solve, own solver", "solve", 0b1},
    {"eigsh", "eigsh", ~0U, "not Hermitian"},
    {"generalized_eigsh", "generalized_eigsh", ~0U, "not Hermitian"},
    {"jacobian", "jacobian"},
    {"hessian", "hessian"},
    {"CustomOp, pointwise", "pointwise_cube"},
    {"CustomOp", "scaled_cube"}};

/// The arguments of one call. Bit k of `complex` is set if argument k is held as complex.
struct ComplexPoint {
  std::vector<Sample> re;
  std::vector<Sample> im;
  unsigned complex;

  bool holds_complex(std::size_t k) const { return (complex >> k & 1U) != 0; }

  /// Seeded parts of these sizes, on the same entries. Stored zeros stay zero, so as not to leave
  /// a kink.
  ComplexPoint random_like(Generator& random, double real_size, double imag_size) const {
    ComplexPoint other = *this;
    for (std::size_t k = 0; k < re.size(); ++k) {
      for (std::size_t p = 0; p < re[k].values.size(); ++p) {
        const double present = re[k].values[p] != 0 ? 1 : 0;
        other.re[k].values[p] = present * real_size * random.value();
        other.im[k].values[p] = holds_complex(k) ? present * imag_size * random.value() : 0;
      }
    }
    return other;
  }

  ComplexPoint moved_along(const ComplexPoint& direction, double length) const {
    ComplexPoint other = *this;
    for (std::size_t k = 0; k < re.size(); ++k) {
      for (std::size_t p = 0; p < re[k].values.size(); ++p) {
        other.re[k].values[p] += length * direction.re[k].values[p];
        other.im[k].values[p] += length * direction.im[k].values[p];
      }
    }
    return other;
  }
};

template <class View>
auto complex_view_like(const View& view, const ComplexList& list) {
  if constexpr (View::rank == 1) {
    return filled(Vector<Complex>("z", view.extent(0)), list);
  } else if constexpr (std::is_same_v<View, Strided<double>>) {
    const Batch<Complex> room("z", view.extent(0), view.extent(1), 2);
    return filled(Strided<Complex>(Kokkos::subview(room, Kokkos::ALL, Kokkos::ALL, 0)), list);
  } else {
    using Own = Kokkos::View<Complex**, typename View::array_layout, Memory>;
    return filled(Own("z", view.extent(0), view.extent(1)), list);
  }
}

Exprs exprs_at(const ComplexPoint& point) {
  Exprs all;
  for (std::size_t k = 0; k < point.re.size(); ++k) {
    ComplexList list;
    for (std::size_t p = 0; p < point.re[k].values.size(); ++p)
      list.emplace_back(point.re[k].values[p], point.im[k].values[p]);
    with_container<double>(point.re[k], [&](const auto& x) {
      using Type = std::decay_t<decltype(x)>;
      if (!point.holds_complex(k)) {
        all.emplace_back(x);
      } else if constexpr (std::is_arithmetic_v<Type>) {
        all.emplace_back(Complex(list[0].real(), list[0].imag()));
      } else if constexpr (spadix::detail::is_sparse<Type>) {
        all.emplace_back(x.with_values(complex_view_like(x.values(), list)));
      } else {
        all.emplace_back(complex_view_like(x, list));
      }
    });
  }
  return all;
}

/// Real and imaginary parts in turn.
std::vector<double> parts_in_turn(const ComplexList& list) {
  std::vector<double> parts;
  for (const std::complex<double>& z : list) parts.insert(parts.end(), {z.real(), z.imag()});
  return parts;
}

/// f(re + i im), from the polynomial through f(re + t im) at Chebyshev's points of [-1, 1].
ComplexList continued_oracle(const Function& function, const ComplexPoint& point) {
  constexpr int count = 12;
  const auto node = [](int j) { return std::cos(std::acos(-1.0) * (j + 0.5) / count); };
  ComplexList total;
  for (int j = 0; j < count; ++j) {
    std::complex<double> weight = 1;
    for (int m = 0; m < count; ++m) {
      if (m != j) weight *= std::complex(-node(m), 1.0) / (node(j) - node(m));
    }
    std::vector<Mat> matrices;
    const ComplexPoint own = point.moved_along({point.im, point.im, 0}, node(j));
    matrices.reserve(own.re.size());
    for (const Sample& x : own.re) matrices.push_back(x.dense());
    const Mat y = function.on_oracle(matrices);
    total.resize(y.elements.size());
    for (std::size_t k = 0; k < total.size(); ++k) total[k] += weight * y.elements[k];
  }
  return total;
}

/// The ops that conjugate are not analytic, and have formulas in the parts.
ComplexList complex_oracle(const TableOp& op, const ComplexPoint& point) {
  const Mat a = to_dense(point.re.front().dense());
  const Mat b = to_dense(point.im.front().dense());
  const Mat c = to_dense(point.re.back().dense());
  const Mat d = to_dense(point.im.back().dense());
  const std::string name = op.name;
  if (name == "dot(a, b)") return {{number(sum(a * c + b * d)), number(sum(a * d - b * c))}};
  if (name == "mse(a, b)") return {number(mse(a, c) + mse(b, d))};
  if (starts_with(name, "logdet")) return {continued_oracle(op.function, point)[0].real()};
  if (name != "abs(a)" && !starts_with(name, "norm")) return continued_oracle(op.function, point);
  const Mat y = op.function.on_oracle({sqrt(a * a + b * b)});
  return {y.elements.begin(), y.elements.end()};
}

class ComplexChecker {
 public:
  ComplexChecker(const TableOp& op, const ComplexPoint& point, bool rewrite)
      : op_(op), point_(point), inputs_(exprs_at(point)) {
    options_.rewrite = rewrite;
  }

  void check_value() const {
    std::vector<Mat> matrices;
    matrices.reserve(point_.re.size());
    for (const Sample& x : point_.re) matrices.push_back(x.dense());
    const Mat real_result = op_.function.on_oracle(matrices);
    const Expr y = op_.function.on_exprs(inputs_);
    ASSERT_EQ(y.rank(), real_result.rank);
    EXPECT_TRUE(near(elements(y), parts_in_turn(complex_oracle(op_, point_)), 1e-7));
    const auto one = [](const auto&) { return 1.0; };
    EXPECT_EQ(evaluated(stored::map(real(y), one)), stored::map(real_result, one).elements)
        << "the pattern";
  }

  /// Along a direction, of y and of the slope of Re <y + y^2, weights> along another.
  void check_derivatives(const ComplexPoint& direction, Generator& random) const {
    constexpr double step = 1e-5;
    const Exprs above = exprs_at(point_.moved_along(direction, step));
    const Exprs below = exprs_at(point_.moved_along(direction, -step));
    const Exprs v = on_inputs(direction);
    const Exprs u = on_inputs(point_.random_like(random, 1, 1));
    const std::vector<double> high = elements(moving(above));
    const std::vector<double> low = elements(moving(below));

    ComplexList weights(high.size() / 2);
    std::vector<double> tangent;
    double slope = 0;
    for (std::size_t k = 0; k < weights.size(); ++k) {
      const std::complex<double> p(high[2 * k], high[2 * k + 1]);
      const std::complex<double> q(low[2 * k], low[2 * k + 1]);
      weights[k] = {random.value(), random.value()};
      tangent.insert(tangent.end(), {(p - q).real() / (2 * step), (p - q).imag() / (2 * step)});
      slope += (std::conj(weights[k]) * (p + p * p - q - q * q)).real() / (2 * step);
    }
    const Expr w = shaped_as(op_.function.on_exprs(inputs_), weights);
    const auto loss_of = [&](const Expr& y) { return real(dot(w, y + square(y))); };
    const OfList loss = [&](const Exprs& x) { return loss_of(op_.function.on_exprs(x)); };
    const auto gradient = [&](const OfList& f, const Exprs& x) {
      return std::get<0>(spadix::grad(exec(), f)(x));
    };

    const auto forward = spadix::jvp(exec(), op_.function.on_exprs)(std::tie(inputs_), std::tie(v));
    EXPECT_TRUE(near(elements(std::get<1>(forward)), tangent, 1e-6)) << "forward";
    EXPECT_TRUE(near({inner(gradient(loss, inputs_), v)}, {slope}, 1e-5)) << "reverse";

    const OfList moving_loss = [&](const Exprs& x) { return loss_of(moving(x)); };
    const double change =
        inner(gradient(moving_loss, above), u) - inner(gradient(moving_loss, below), u);
    const auto second = spadix::hvp(exec(), loss)(std::tie(inputs_), std::tie(v));
    EXPECT_TRUE(near({inner(std::get<0>(second), u)}, {change / (2 * step)}, 1e-5)) << "second";
  }

 private:
  using OfList = std::function<Expr(const Exprs&)>;

  /// The op as differences see it: what has no gradient stays where it is.
  Expr moving(const Exprs& x) const {
    return starts_with(op_.name, "stop_gradient") ? x[0] * inputs_[0] : op_.function.on_exprs(x);
  }

  Exprs on_inputs(const ComplexPoint& other) const {
    Exprs all = exprs_at(other);
    for (std::size_t k = 0; k < all.size(); ++k) all[k] = with_values(inputs_[k], values(all[k]));
    return all;
  }

  static Expr shaped_as(const Expr& y, const ComplexList& list) {
    if (y.rank() == 0) return Complex(list[0].real(), list[0].imag());
    if (y.rank() == 1) return filled(Vector<Complex>("w", list.size()), list);
    return filled(Dense<Complex>("w", y.extent(0), y.extent(1)), list);
  }

  std::vector<double> elements(const Expr& y) const {
    return parts_in_turn(list_of(spadix::evaluate<Dense<Complex>>(exec(), y, options_)));
  }

  double inner(const Exprs& a, const Exprs& b) const {
    Expr total = 0;
    for (std::size_t k = 0; k < a.size(); ++k) total += real(dot(values(a[k]), values(b[k])));
    return spadix::evaluate<double>(exec(), total, options_);
  }

  const TableOp& op_;
  const ComplexPoint& point_;
  Exprs inputs_;
  spadix::Options options_;
};

void check_complex(const TableOp& op, const std::vector<Sample>& arguments, unsigned complex,
                   bool rewrite) {
  std::string description = op.name + (", complex " + std::to_string(complex));
  for (const Sample& sample : arguments) description += ", " + sample.name();
  SCOPED_TRACE(description);
  Generator random(complex);
  ComplexPoint point{arguments, arguments, complex};
  point.im = point.random_like(random, 0, 1 / 32.0).im;  // well within the series' reach
  for (const RefusingRows& rows : refusing_rows) {
    if (!starts_with(op.name, rows.start) || (complex & rows.arguments) == 0) continue;
    const auto says = testing::AllOf(testing::HasSubstr(rows.op + std::string(": ")),
                                     testing::HasSubstr(rows.cause));
    EXPECT_THAT([&] { evaluated(real(op.function.on_exprs(exprs_at(point)))); },
                testing::ThrowsMessage<spadix::Error>(says));
    return;
  }
  const ComplexChecker checker(op, point, rewrite);
  checker.check_value();
  checker.check_derivatives(point.random_like(random, 1, 0), random);
  checker.check_derivatives(point.random_like(random, 0, 1), random);
}

using ComplexTable = testing::TestWithParam<std::size_t>;

// The cases take turns at being all complex or mixed, and at having the rewrites off. Of the tidy
// and the empty ones, a few are enough.
TEST_P(ComplexTable, IsRefusedOrMatchesTheOracle) {
  TableOp op = table_ops()[GetParam()];
  if (starts_with(op.name, "dirichlet")) op.traits |= invertible;  // a pivot of 0 takes moduli
  const unsigned all = (1U << op.roles.size()) - 1;
  const std::size_t variants = (op.traits & needs_columns) != 0 ? 4 : 6;
  const std::size_t others = op.roles.size() == 3 ? 37 : 7;
  std::size_t index = 0;
  unsigned cases = 0;
  for (const Form form : table_forms) {
    for (const std::vector<Sample>& arguments : table_inputs(op, form)) {
      const bool is_messy = index % variants == 0;
      if (index++ % others != 0 && !is_messy) continue;
      unsigned complex = cases % 3 != 1 ? all : 1 + cases / 3 % all;
      if (starts_with(op.name, "solve, CG")) complex = 0b10;  // A + A^T is Hermitian only if real
      if (starts_with(op.name, "lstsq")) complex = 0b10;  // not analytic in A: see its own tests
      check_complex(op, arguments, complex, cases++ % 5 != 4);
    }
  }
  EXPECT_GE(cases, table_forms.size());
}

INSTANTIATE_TEST_SUITE_P(Table, ComplexTable, testing::Range<std::size_t>(0, table_ops().size()));

}  // namespace
}  // namespace test
