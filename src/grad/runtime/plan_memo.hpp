#pragma once

#include <functional>
#include <spadix/grad/runtime/pipeline.hpp>

namespace spadix::detail {

/// On small operands the passes cost more than the kernels. So once two calls in a row have lowered
/// to graphs of one form, a function object keeps the plan, and runs it for as long as the form
/// lasts. Graphs have one form if they differ only in where their inputs lie and in dropout's
/// seeds.
///
/// Between calls it holds the graph's patterns, and none of the caller's values.
class PlanMemo {
 public:
  using Words = std::vector<std::uint64_t>;
  struct Compiled {
    Values results;
    Plan plan;
  };
  using Compile = std::function<Compiled(Lowered)>;
  using Use = std::function<void(Compiled&)>;

  /// Does use(compile(lowered)). `words` are all else that `compile` depends on, beside the
  /// setting.
  void with_plan(const Setting& setting, Lowered lowered, Words words, const Compile& compile,
                 const Use& use);

 private:
  struct Entry {
    Values lowered;  // keeps the addresses in the form from being used again
    Terms inputs;
    Compiled compiled;
  };

  bool is_first_call_ = true;  // `evaluate` makes no other
  Words form_;                 // of the last call
  std::shared_ptr<Entry> entry_;
};

}  // namespace spadix::detail
