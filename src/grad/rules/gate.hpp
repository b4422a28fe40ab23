// A checkpoint is the part of a graph between gates: entries on everything that it reads from
// outside, and exits on its results. Gates are views that `simplify` does not look through.
#pragma once

#include <spadix/grad/rules/layout.hpp>

namespace spadix::detail::term {

struct Gate final : Identity {
  Gate(std::int64_t its_checkpoint, bool exit)
      : Identity(Code::gate), checkpoint(its_checkpoint), is_exit(exit) {}

  std::int64_t checkpoint;
  bool is_exit;
};

}  // namespace spadix::detail::term
