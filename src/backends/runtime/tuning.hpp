// The parameters of the team schedule, which the benchmark sweeps and the tests go through.
#pragma once

#include <string>
#include <vector>

namespace spadix::detail {

/// Zero leaves a parameter to the schedule. None changes a result by more than rounding.
struct Tuning {
  int threads = 0;  // of a team
  int load = 0;     // rows + entries of a team, in SpMV and SpMM
  int share = 0;    // entries of a group of lanes, in SDDMM
  int lanes = 0;    // the most that share a dense row
  int packs = 0;    // 16-byte loads that a lane makes of each dense row, in SpMM
  int unroll = 0;   // dense rows that a lane loads before it uses the first, in SpMM
  int narrow = 0;   // 1 loads one scalar at a time, as rows that are not aligned need
  int direct = 0;   // 1 writes a LayoutLeft result in place; 2 also reads such operands in place
};

/// From text such as "threads=128,load=384". Throws Error for an unknown name or value.
Tuning parse_tuning(const std::string& text);

enum class Tuned { spmv, spmm, sddmm };

/// The settings worth timing for a kernel, as text.
std::vector<std::string> tuning_variants(Tuned kernel, bool by_columns);

}  // namespace spadix::detail
