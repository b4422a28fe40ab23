#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// A graph in the order in which it runs.
struct Plan {
  explicit Plan(Terms roots) : outputs(std::move(roots)), steps(oldest_first(outputs)) {}

  Terms outputs;
  Ordered<Node> steps;
};

struct InnerPlan {
  const char* name;
  const Plan* plan;
};

/// A second base for an op that `calls_user` and runs plans of its own, whose holes it fills.
class RunsPlans {
 public:
  virtual ~RunsPlans() = default;
  virtual std::vector<InnerPlan> inner_plans() const = 0;
};

/// Throws if the guard refuses a step's result.
void check_guard(const Setting& setting, const Plan& plan);

/// One line for each result of a kernel. An inner plan is indented below its op.
std::string describe(const Setting& setting, const Plan& plan);

}  // namespace spadix::detail
