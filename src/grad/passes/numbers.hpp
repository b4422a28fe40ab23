// A number in a graph is no kernel. Most are arguments of the kernel that reads them, and a host
// reads the rest where they are. A device needs those in its own memory.
#pragma once

#include <map>
#include <spadix/grad/ir/node.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// The constants that a function object's last calls read from a device's memory.
class DeviceNumbers {
 public:
  /// Runs a kernel only for a value that is not here yet.
  Array at(const Context& ctx, ScalarType type, double value);
  /// Marks the start of a call, and forgets what the last two did not read.
  void next_round();

 private:
  struct Entry {
    Array array;
    int idle_rounds = 0;
  };
  std::map<std::pair<ScalarType, std::uint64_t>, Entry> entries_;
};

/// On a device's schedule, the graph with an input in place of each number.
Terms place_numbers(const Setting& setting, const Terms& roots);

}  // namespace spadix::detail
