#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <limits>
#include <spadix/io/memory.hpp>

namespace spadix::detail {
namespace {

std::string in_gigabytes(double bytes) {
  return join(std::fixed, std::setprecision(bytes < 1e11 ? 2 : 0), bytes / 1e9, " GB");
}

/// It answers for `ulimit -v`, `ulimit -d` and the overcommit policy, given what is in use.
bool can_map(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return false;
  munmap(memory, bytes);
  return true;
}

}  // namespace

double control_group_limit(const std::string& root) {
  double least = std::numeric_limits<double>::infinity();
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_version_2 = line.rfind("0::/", 0) == 0;
    if (!is_version_2 && line.find(":memory:/") == std::string::npos) continue;
    const std::filesystem::path mount = root + "/sys/fs/cgroup" + (is_version_2 ? "" : "/memory");
    for (std::filesystem::path group = line.substr(line.find('/') + 1);;
         group = group.parent_path()) {
      std::ifstream file(mount / group / (is_version_2 ? "memory.max" : "memory.limit_in_bytes"));
      if (double limit = 0; file >> limit) least = std::min(least, limit);
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

void require_memory(const std::string& what, double bytes, int processes) {
  if (bytes < 0x1p24) return;  // asking would take longer than reading a small file
  const auto refuse = [&](const auto&... limit) {
    throw Error(join(what, " needs ", in_gigabytes(bytes), " of memory",
                     processes > 1 ? join(" in each of ", processes, " processes") : "", ", but ",
                     limit...));
  };
  const double installed =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (bytes * processes > installed) refuse("the machine has ", in_gigabytes(installed));
  if (const double limit = control_group_limit(); bytes * processes > limit) {
    refuse("the job or container is limited to ", in_gigabytes(limit));
  }
  if (!can_map(static_cast<std::size_t>(bytes))) {
    refuse("the process may not have that much: see ulimit -v and ulimit -d");
  }
}

}  // namespace spadix::detail
