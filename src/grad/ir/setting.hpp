#pragma once

#include <spadix/backends/runtime/context.hpp>
#include <spadix/grad/ir/options.hpp>
#include <string>
#include <vector>

namespace spadix::detail {

class DeviceNumbers;
class PatternMemo;

/// What holds throughout one call.
struct Setting {
  Context ctx;
  Options options;
  std::shared_ptr<PatternMemo> patterns;
  ScalarType type = ScalarType::float64;
  double input_bytes = 0;
  /// In a call that returns derivatives as containers: the trace of its own arguments.
  const void* trace = nullptr;
  /// The reports of solves that a part of the call, which ran ahead, has reset.
  std::vector<const void*> reports = {};
  DeviceNumbers* numbers = nullptr;

  /// The guard against densifying.
  bool refuses(double bytes) const;
  [[noreturn]] void refuse(const char* op, const std::string& what, double bytes) const;
  /// Throws if it refuses this many values of the call's scalar type.
  void guard(const char* op, const char* what, Offset rows, Offset cols, double values) const;
  bool refuses_values(double values) const {
    return refuses(values * static_cast<double>(size_of(type)));
  }
};

/// "24 B", "1.5 MB" and so on.
std::string bytes_text(double bytes);

}  // namespace spadix::detail
