// Keeps a file from asking for more memory than there is.
#pragma once

#include <new>
#include <spadix/error.hpp>
#include <string>

namespace spadix::detail {

/// Throws Error, as "`what` needs ...", unless this process can have `bytes` more of host memory.
/// `processes` on this machine each need as much. It touches none of it: the system grants more
/// than it has, and kills the process that then uses it.
void require_memory(const std::string& what, double bytes, int processes = 1);

/// The least memory limit of the process's control group and those above it, in bytes, as a
/// container or a batch system sets it. Infinite if there is none. `root` stands for "/".
double control_group_limit(const std::string& root = "");

/// Runs `body`, and turns a failed allocation into an Error that names the file.
template <class Body>
auto with_memory_errors(const std::string& path, const Body& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    throw Error(join(path, ": the process has run out of memory"));
  }
}

}  // namespace spadix::detail
