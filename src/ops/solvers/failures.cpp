#include <spadix/ops/solvers/failures.hpp>
#include <string_view>

namespace spadix::detail {
namespace {

/// The label goes after the op's name.
[[noreturn]] void rethrow_with(std::string message, const std::string& label) {
  const std::size_t colon = message.find(": ");
  throw SolveFailure(message.insert(colon == std::string::npos ? 0 : colon + 2, label));
}

}  // namespace

std::string member_label(Offset member, Offset members) {
  return members > 1 ? join("member ", member, ": ") : "";
}

void in_member(Offset member, Offset members, const std::function<void()>& body) {
  try {
    body();
  } catch (const SolveFailure& error) {
    rethrow_with(error.what(), member_label(member, members));
  }
}

void with_callers_sides(const SideLayout& layout, const std::function<void()>& body) {
  constexpr std::string_view phrase = "right-hand side ";
  try {
    body();
  } catch (const SolveFailure& error) {
    std::string message = error.what();
    const std::size_t found = message.find(phrase);
    if (found == std::string::npos || layout.parts * layout.members == 1) throw;
    const std::size_t first = found + phrase.size();
    const std::size_t digits =
        std::min(message.find_first_not_of("0123456789", first), message.size()) - first;
    if (digits == 0) throw;
    const Offset column = std::stoll(message.substr(first, digits));
    message.replace(first, digits, join(column % layout.count));
    rethrow_with(std::move(message),
                 member_label(column / (layout.count * layout.parts), layout.members));
  }
}

}  // namespace spadix::detail
