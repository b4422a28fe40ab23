#pragma once

#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// Terms, rewritten and put in order for running.
class Program {
 public:
  Program(Setting setting, const Terms& outputs);

  /// Throws if the guard refuses a step, and then meets any other processes. Call it before
  /// allocating any destination.
  void start();

  /// Runs the kernels and returns the outputs, without a fence. Output k is written to
  /// destinations[k] if there is one; otherwise it may be an input or memory from the pool.
  Arrays run(const std::vector<std::optional<Array>>& destinations = {}) const;

  /// Meets the other processes again. Call it after the last thing that can fail.
  void finish() const;

  /// One line for each kernel.
  std::string explain() const;

 private:
  double bytes_of(const Term& term) const;
  /// The op that first reads the k-th step, or null.
  const Op* reader_of(std::size_t k) const;
  /// The later step that runs in one pass with the k-th, or 0.
  std::size_t partner_of(std::size_t k) const;

  Setting setting_;
  Terms outputs_;
  Ordered<Node> steps_;
};

}  // namespace spadix::detail
