// Formulas with their gradients, each fused by hand into one OpenMP loop.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace perf {

/// formula_jobs.cpp says what each formula reads. Matrices are stored by rows.
struct LoopOperands {
  std::int64_t rows;
  std::int64_t cols;
  const std::int64_t* offsets;
  const void* x;
  const void* u;
  const void* v;
  const void* g;
  void* dx;
  void* du;
  void* dv;
};

/// By the formula's name; each returns the value. loops.cpp adds them, if it is linked in.
inline std::map<std::string, double (*)(const LoopOperands&)>& loops() {
  static std::map<std::string, double (*)(const LoopOperands&)> all;
  return all;
}

}  // namespace perf
