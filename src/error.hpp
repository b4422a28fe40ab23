#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>

namespace spadix {

/// The base of every exception that spadix throws. The message names the op, the operand and the
/// numbers involved.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

/// Joins the parts as text, whatever the program's locale.
template <class... Parts>
std::string join(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn]] void fail(const char* op, const Parts&... parts) {
  throw Error(join("spadix::", op, ": ", parts...));
}

}  // namespace detail
}  // namespace spadix
