// The seam at which a call can be made to agree with work outside it. A context usually has no
// coordinator. If it has one, that is told of each call's start and end, and may refuse it.
#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>
#include <string>

namespace spadix::detail {

class Coordinator {
 public:
  virtual ~Coordinator() = default;

  /// Before a plan runs. Returns its steps, in the order in which to run them.
  virtual Ordered<Node> start(const Setting& setting, Ordered<Node> steps) = 0;
  /// After the last thing that can fail. `loss` is the value that the call differentiated.
  virtual void finish(std::optional<double> loss, ScalarType type) = 0;
  void finish() { finish(std::nullopt, ScalarType::float64); }
  /// For a catch block, in place of `finish`: throws the exception in hand, or another.
  [[noreturn]] virtual void rethrow() = 0;

  /// Throws if the active nodes of the graph may not be differentiated.
  virtual void check_derivative(const Ordered<Node>& graph, const std::vector<bool>& active,
                                const Terms& results, const Terms& seeds) const = 0;
  /// Throws, for an op that cannot be coordinated.
  [[noreturn]] virtual void refuse(const char* op) const = 0;
  /// Throws if `path` is not this call's alone to write.
  virtual void claim(const char* op, const std::string& path) = 0;

  /// An inner product from its terms over the parameters that are listed as replicated, and over
  /// the others.
  virtual double inner_product(double of_replicated, double of_others) = 0;
  /// What an optimizer's decisions rest on.
  enum class Fact { option, loss, gradient_norm };
  /// Throws unless the fact is agreed on. A gradient is that of the replicated parameter `index`.
  virtual void confirm(const char* op, Fact fact, double value, std::size_t index) = 0;
};

/// For a catch block: rethrows, through the context's coordinator if it has one.
[[noreturn]] inline void rethrow_from(const Context& ctx) {
  if (ctx.coordinator() != nullptr) ctx.coordinator()->rethrow();
  throw;
}

/// Runs `body` as a call that has no plan.
template <class Body>
void coordinated(const Context& ctx, const Body& body) {
  try {
    body();
  } catch (...) {
    rethrow_from(ctx);
  }
  if (ctx.coordinator() != nullptr) ctx.coordinator()->finish();
}

}  // namespace spadix::detail
