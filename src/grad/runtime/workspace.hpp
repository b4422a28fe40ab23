// Runs expressions, and returns their values in the caller's types.
#pragma once

#include <any>
#include <optional>
#include <spadix/grad/ir/expr.hpp>
#include <spadix/grad/ir/options.hpp>

namespace spadix::detail {

class ResultPool;

/// The real and the imaginary part.
using HostNumber = std::pair<double, double>;

/// The form in which the caller wants a value. By default: as it is, left in scratch memory.
struct Wanted {
  /// Makes an object with uninitialized values in `result`, and returns those values.
  using Create = Operand (*)(const Context&, ResultPool&, const Shape&, const StructurePtr&,
                             std::any& result);

  std::optional<Format> format;
  std::optional<int> rank;
  std::optional<ScalarType> type;  // real; none for a host number, which converts from either
  Create create = nullptr;         // null for a host number, which is returned as a HostNumber
  bool is_complex = false;
  Access access;
  bool may_densify = true;
  bool keeps_order = false;   // a sparse argument's gradient has the argument's own pattern
  std::optional<Array> into;  // the caller's own memory
  bool is_loss = false;       // a host number that the call differentiates
};

/// The instance, the options and the pools of a function object, which its copies share.
class Workspace {
 public:
  Workspace(const Context& ctx, const Options& options);
  // There is no move, so a function object that is moved from keeps its pools.
  Workspace(const Workspace&) = default;
  Workspace& operator=(const Workspace&) = default;

  /// One object for each expression. `trace` is that of the call's arguments, if it has any.
  std::vector<std::any> run(const char* op, const Exprs& expressions,
                            const std::vector<Wanted>& wanted, const void* trace = nullptr) const;

  /// Whether a call must compute its loss even if the caller does not want it.
  bool checks_loss() const { return ctx_.coordinator() != nullptr; }

  /// For a catch block: rethrows, through the coordinator if there is one.
  [[noreturn]] void rethrow() const;

  /// The kernels that `run` would run.
  std::string explain(const Exprs& expressions, const std::vector<Wanted>& wanted) const;

  /// `run` in two steps, between which a vjp cuts the graph.
  struct Call;
  Call compile(const char* op, const Exprs& expressions, const std::vector<Wanted>& wanted,
               const void* trace) const;
  std::vector<std::any> run(const Call& call) const;

  /// What lasts from one call to the next.
  struct Kept;

 private:
  Context ctx_;
  Options options_;
  std::shared_ptr<Kept> kept_;
};

}  // namespace spadix::detail
