#include "batch_check.hpp"

#include <cmath>
#include <numeric>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/transforms.hpp>

#include "support/tensors.hpp"

namespace test {
namespace {

using TensorShape = std::vector<std::int64_t>;

std::int64_t count_in(const TensorShape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

TensorShape extents_of(const Expr& x) {
  TensorShape shape(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] = x.extent(axis);
  return shape;
}

template <class Scalar>
Expr typed_tensor_expr(const Tensor& x) {
  const TensorShape& n = x.shape;
  if (n.size() < 3) {
    Mat matrix(n.size() == 2 ? static_cast<int>(n[0]) : 1,
               n.empty() ? 1 : static_cast<int>(n.back()));
    matrix.elements = x.elements;
    if (n.size() < 2) return reshape(Expr(view_of<Scalar>(x.elements)), n);
    if (x.layout == Form::left) return make<Left<Scalar>>(matrix);
    if (x.layout == Form::strided) return make<Strided<Scalar>>(matrix);
    return make<Dense<Scalar>>(matrix);
  }
  const ComplexList list(x.elements.begin(), x.elements.end());
  if (x.layout == Form::left)
    return filled(Batch<Scalar, Kokkos::LayoutLeft>("left", n[0], n[1], n[2]), list);
  if (x.layout == Form::right || list.empty())
    return filled(Batch<Scalar>("right", n[0], n[1], n[2]), list);
  // The members lie between the rows and the columns.
  const std::int64_t line = 2 * n[2] + 1;
  const Batch<Scalar, Kokkos::LayoutStride> view(
      "strided", Kokkos::LayoutStride(n[0], line, n[1], n[0] * line + 1, n[2], 2));
  const std::vector<Scalar> gaps(span_of(view).size(), static_cast<Scalar>(not_a_number));
  upload(view.data(), gaps.data(), gaps.size() * sizeof(Scalar));
  return filled(view, list);
}

template <class Scalar>
std::vector<double> typed_tensor_elements(const Expr& x, const spadix::Options& options) {
  return x.rank() == 3 ? list_of(spadix::evaluate<Batch<Scalar>>(exec(), x, options))
                       : values_of(spadix::evaluate<Dense<Scalar>>(exec(), x, options));
}

Tensors stepped(Tensors x, const Tensors& direction, double length) {
  for (std::size_t k = 0; k < x.size(); ++k) {
    for (std::size_t p = 0; p < x[k].elements.size(); ++p)
      x[k].elements[p] += length * direction[k].elements[p];
  }
  return x;
}

/// The inner product of all the parts with a direction, from one call.
double along_direction(const Exprs& parts, const Tensors& direction,
                       const spadix::Options& options) {
  Exprs flat;
  std::vector<double> weights;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    EXPECT_EQ(extents_of(parts[k]), direction[k].shape);
    flat.push_back(reshape(to_dense(parts[k]), {count_in(direction[k].shape)}));
    weights.insert(weights.end(), direction[k].elements.begin(), direction[k].elements.end());
  }
  const std::vector<double> all = tensor_elements(concat_columns(flat), options);
  return std::inner_product(all.begin(), all.end(), weights.begin(), 0.0);
}

}  // namespace

Tensor random_tensor(Generator& random, const TensorShape& shape) {
  Tensor x{shape, std::vector<double>(count_in(shape)), dense_forms[random.below(3)]};
  for (double& element : x.elements) element = random.value();
  return x;
}

Expr tensor_expr(const Tensor& x, bool in_float) {
  return in_float ? typed_tensor_expr<float>(x) : typed_tensor_expr<double>(x);
}

std::vector<double> tensor_elements(const Expr& x, const spadix::Options& options) {
  return spadix::detail::formula_of(x)->type == spadix::detail::ScalarType::float32
             ? typed_tensor_elements<float>(x, options)
             : typed_tensor_elements<double>(x, options);
}

spadix::detail::IndexView indices_in_shape(const std::vector<int>& items, const TensorShape& n) {
  if (n.size() == 2) return Ints{2, static_cast<int>(n[0]), static_cast<int>(n[1]), items};
  const Batch<int, Kokkos::LayoutLeft> view("indices", n[0], n[1], n[2]);
  std::vector<int> span(view.size());
  visit_elements(view, [&](std::size_t k, std::size_t offset) { span[offset] = items.at(k); });
  upload(view.data(), span.data(), span.size() * sizeof(int));
  return view;
}

std::size_t check_tensors(const TensorFunction& function, const TensorOracle& oracle,
                          const Tensors& arguments, bool in_float, spadix::Options options) {
  Generator random(7);
  Tensors first;
  Tensors second;
  Exprs inputs;
  Exprs tangents;
  for (const Tensor& x : arguments) {
    inputs.push_back(tensor_expr(x, in_float));
    tangents.push_back(tensor_expr(first.emplace_back(random_tensor(random, x.shape)), in_float));
    second.push_back(random_tensor(random, x.shape));
  }
  const Expr y = function(inputs);
  const Tensor weights = random_tensor(random, extents_of(y));

  Freezer freezer;
  const auto at = [&](double along_first, double along_second) {
    freezer.start_run();
    return oracle(stepped(stepped(arguments, first, along_first), second, along_second));
  };
  const std::vector<double> value = at(0, 0);
  EXPECT_EQ(weights.elements.size(), value.size());
  if (weights.elements.size() != value.size()) return 0;
  const auto loss_at = [&](double along_first, double along_second) {
    const std::vector<double> own = at(along_first, along_second);
    double total = 0;
    for (std::size_t k = 0; k < own.size(); ++k) total += weights.elements[k] * std::tanh(own[k]);
    return total;
  };
  constexpr double h = 1e-5;
  std::vector<double> tangent = at(h, 0);
  const std::vector<double> below = at(-h, 0);
  for (std::size_t k = 0; k < value.size(); ++k) tangent[k] = (tangent[k] - below[k]) / (2 * h);
  const double slope = (loss_at(h, 0) - loss_at(-h, 0)) / (2 * h);
  constexpr double g = 1e-4;
  const double curvature =
      (loss_at(g, g) - loss_at(g, -g) - loss_at(-g, g) + loss_at(-g, -g)) / (4 * g * g);

  const Expr w = tensor_expr(weights, in_float);
  const TensorFunction loss = [&](const Exprs& x) { return sum(w * tanh(function(x))); };
  const Expr dy = std::get<1>(spadix::jvp(exec(), function)(std::tie(inputs), std::tie(tangents)));
  const Exprs gradients = std::get<0>(spadix::grad(exec(), loss)(inputs));
  const Exprs products =
      std::get<0>(spadix::hvp(exec(), loss)(std::tie(inputs), std::tie(tangents)));
  for (const bool rewrite : {true, false}) {
    SCOPED_TRACE(testing::Message() << "float " << in_float << ", rewrite " << rewrite);
    options.rewrite = rewrite;
    EXPECT_TRUE(near(tensor_elements(y, options), value, in_float ? 2e-4 : 1e-11));
    EXPECT_TRUE(near(tensor_elements(dy, options), tangent, in_float ? 2e-4 : 1e-6));
    EXPECT_TRUE(
        near({along_direction(gradients, first, options)}, {slope}, in_float ? 1e-3 : 1e-6));
    EXPECT_TRUE(
        near({along_direction(products, second, options)}, {curvature}, in_float ? 5e-3 : 2e-4));
  }
  return value.size();
}

}  // namespace test
