#include <array>
#include <iomanip>
#include <spadix/error.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {
namespace {
constexpr double most_growth = 100;
}

bool Setting::refuses(double bytes) const {
  return bytes > static_cast<double>(options.max_dense_bytes) && bytes > most_growth * input_bytes;
}

void Setting::refuse(const char* op, const std::string& what, double bytes) const {
  fail(op, "refusing to allocate ", what, ": ", bytes_text(bytes), " for inputs of ",
       bytes_text(input_bytes), ". Keep the expression sparse (spadix::explain lists its steps), ",
       "or raise Options::max_dense_bytes from ", options.max_dense_bytes);
}

void Setting::guard(const char* op, const char* what, Offset rows, Offset cols,
                    double values) const {
  if (refuses_values(values))
    refuse(op, join(what, " of ", rows, " x ", cols), values * static_cast<double>(size_of(type)));
}

std::string bytes_text(double bytes) {
  constexpr std::array units = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  std::size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < units.size(); ++unit) bytes /= 1000;
  return join(std::setprecision(3), bytes, " ", units[unit]);
}

}  // namespace spadix::detail
