// What the evaluator and the optimizers need of the other processes in a distributed call.
#pragma once

#include <functional>
#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// A context has peers if it was made from a dist::Communicator. The processes meet before and
/// after each program, and one that has failed says so at the next meeting, where all then throw.
class Peers {
 public:
  virtual ~Peers() = default;

  /// Meets the others, and returns the steps in an order whose collectives match theirs.
  virtual Ordered<Node> start(const Setting& setting, Ordered<Node> steps) = 0;
  /// Meets the others.
  virtual void finish() = 0;
  /// For a catch block: throws the exception in hand, as an Error, on every process.
  [[noreturn]] virtual void share_failure() = 0;

  /// Whether computing `x` takes a collective.
  virtual bool communicates(const Term& x) const = 0;

  /// Throws if differentiating the active nodes would take a value that all processes hold alike
  /// for one that each holds a part of, or the reverse. It does not communicate.
  virtual void check_replication(const Ordered<Node>& graph, const std::vector<bool>& active,
                                 const Terms& results, const Terms& seeds) const = 0;

  /// Over all processes. NaN counts as the largest, and comes back as infinity.
  virtual double total(double own) = 0;
  virtual double largest(double own) = 0;
  /// Whether this is the one process that counts what all hold alike.
  virtual bool is_first() const = 0;
};

/// For a catch block: rethrows, on every process if the context has peers.
[[noreturn]] inline void rethrow_on_all(const Context& ctx) {
  if (ctx.peers() != nullptr) ctx.peers()->share_failure();
  throw;
}

/// Runs `body`. If it throws on one process, this throws on all.
template <class Body>
void run_together(const Context& ctx, const Body& body) {
  try {
    body();
  } catch (...) {
    rethrow_on_all(ctx);
  }
  if (ctx.peers() != nullptr) ctx.peers()->finish();
}

}  // namespace spadix::detail
