// Pointwise formulas with their gradients, as a user writes them.
#include <spadix/spadix.hpp>

#include "job.hpp"
#include "loops.hpp"

namespace perf {
namespace {

using spadix::Expr;

/// x is a matrix, u a vector along its rows, v another vector, and g a constant like x.
using Formula = std::function<Expr(const Expr& x, const Expr& u, const Expr& v)>;

/// The route of the loop that is fused by hand, if there is one.
template <class Scalar>
void add_loop(Job& job, const std::string& work, LoopOperands operands,
              const std::shared_ptr<Outcome<Scalar>>& last) {
  if (loops().count(work) == 0) return;
  job.routes.push_back(
      {"loop/fused", [inputs = job.inputs, loop = loops().at(work), operands, last]() -> Call {
         LoopOperands o = operands;
         Arrays gradients;
         const auto bind = [&](const std::string& name, const void*& input, void*& gradient) {
           if (inputs.count(name) == 0) return;
           const std::size_t size = inputs.at(name).bytes() / sizeof(Scalar);
           const Kokkos::View<Scalar*> view("gradient", size);
           gradients["d" + name] = stored(view);
           input = inputs.at(name).data;
           gradient = view.data();
         };
         bind("x", o.x, o.dx);
         bind("u", o.u, o.du);
         bind("v", o.v, o.dv);
         o.g = inputs.at("g").data;
         last->gradients = gradients;
         return [o, loop, gradients, last] { last->loss = static_cast<Scalar>(loop(o)); };
       }});
}

template <class Scalar>
Array stored_gradient(const Scalar& gradient) {
  if constexpr (std::is_arithmetic_v<Scalar>) {
    return stored_number(gradient);
  } else {
    return stored(gradient);
  }
}

/// `names` has a letter for each of the arguments.
template <class Scalar, class... Arguments, class Function>
Job job_of(const std::string& work, const LoopOperands& shape, const Array& g,
           const Function& function, const char* names, const Arguments&... arguments) {
  const auto named = [names](const std::string& prefix, const auto&... operands) {
    const char* name = names;
    return Arrays{std::pair(prefix + *name++, stored_gradient(operands))...};
  };
  const auto last = std::make_shared<Outcome<Scalar>>();
  Job job;
  job.inputs = named("", arguments...);
  job.inputs["g"] = g;
  job.results = [last] { return last->all(); };
  job.routes.push_back({"spadix/as_written", [=, operands = std::tuple(arguments...)]() -> Call {
                          return [=, f = spadix::value_and_grad(instance(), function)] {
                            last->gradients.clear();
                            std::apply(
                                [&](Scalar loss, const auto&... d) {
                                  *last = {loss, named("d", d...)};
                                },
                                std::apply(f, operands));
                          };
                        }});
  add_loop(job, work, shape, last);
  return job;
}

LoopOperands loop_shape(std::int64_t rows, std::int64_t cols, const std::int64_t* offsets) {
  return {rows, cols, offsets, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr};
}

Job rational_job(std::int64_t count) {
  const auto y = random_values<double>(count, 2);
  const auto loss = [y](const Expr& a, const Expr& x) {
    return sum(square(a * x * (1 - x * x) / (1 + x * x) + 0.5 * x - y));
  };
  return job_of<double>("formula", loop_shape(count, 1, nullptr), stored(y), loss, "ux", 0.7,
                        random_values<double>(count, 1));
}

Job stored_chain_job(const Matrix& A) {
  const Matrix B = A.with_values(random_values<float>(A.nnz(), 2));
  const auto loss = [B](const Expr& a, const Expr& v) {
    return sum(log1p(square(a * as_column(v) - B)));
  };
  Job job = job_of<float>("stored_chain", loop_shape(A.rows(), 0, A.row_offsets().data()),
                          stored(B), loss, "xv", A, random_values<float>(A.rows(), 3));
  job.patterns["A"] = A;
  return job;
}

Expr gelu_by_tanh(const Expr& x) {
  return 0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)));
}

Formula with_vectors(const std::string& work, const Expr& g) {
  if (work == "logistic") {
    return [g](const Expr& x, const Expr& u, const Expr& v) {
      const Expr z = x * u + as_column(v);
      return sum(softplus(z) - g * z);
    };
  }
  if (work == "gaussian") {
    return [](const Expr& x, const Expr& u, const Expr& v) {
      return sum(0.5 * square((x - u) * exp(-as_column(v))) + as_column(v));
    };
  }
  return [g](const Expr& x, const Expr& gain, const Expr& bias) {
    const Expr centred = x - as_column(mean(x, 1));
    return sum((centred * rsqrt(as_column(mean(square(centred), 1)) + 1e-5) * gain + bias) * g);
  };
}

}  // namespace

Job formula_job(const std::string& work, const std::string& source, int width) {
  if (work == "stored_chain") return stored_chain_job(load_matrix(source));
  const std::int64_t rows = size_in(source);
  if (work == "formula") return rational_job(rows);

  const auto x = random_dense(rows, width, 1, -3, 3);
  const auto G = random_dense(rows, width, 2, 0, 1);
  const LoopOperands shape = loop_shape(rows, width, nullptr);
  if (work == "gelu" || work == "gelu_tanh") {
    const auto loss = [G, is_built_in = work == "gelu"](const Expr& a) {
      return sum((is_built_in ? gelu(a) : gelu_by_tanh(a)) * G);
    };
    return job_of<float>(work, shape, stored(G), loss, "x", x);
  }
  const auto v = random_values<float>(work == "layer_norm" ? width : rows, 4, 0, 1);
  return job_of<float>(work, shape, stored(G), with_vectors(work, G), "xuv", x,
                       random_values<float>(width, 3), v);
}

}  // namespace perf
