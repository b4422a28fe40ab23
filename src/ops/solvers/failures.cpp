#include <cmath>
#include <spadix/ops/solvers/failures.hpp>
#include <spadix/ops/solvers/supplied.hpp>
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
    if (typeid(error) != typeid(SolveFailure)) throw;  // its class tells its catcher more
    rethrow_with(error.what(), member_label(member, members));
  }
}

void require_finite_sides(const char* op, const VectorSpace& space, const Array& b) {
  if (std::isfinite(space.largest(b))) return;
  Offset j = 0;
  while (std::isfinite(space.largest(b.columns(j, 1)))) ++j;
  fail_solve(op, "the right-hand side holds NaN or infinity",
             b.cols > 1 ? join(" (right-hand side ", j, ")") : "");
}

void with_callers_sides(const SideLayout& layout, const std::function<void()>& body) {
  constexpr std::string_view phrase = "right-hand side ";
  try {
    body();
  } catch (const SolveFailure& error) {
    std::string message = error.what();
    if (layout.parts * layout.members == 1) throw;
    std::size_t first = 0;
    std::size_t digits = 0;
    while (digits == 0) {  // the cause may have the phrase too, without a number
      first = message.find(phrase, first);
      if (first == std::string::npos) throw;
      first += phrase.size();
      digits = std::min(message.find_first_not_of("0123456789", first), message.size()) - first;
    }
    const Offset column = std::stoll(message.substr(first, digits));
    message.replace(first, digits, join(column % layout.count));
    rethrow_with(std::move(message),
                 member_label(column / (layout.count * layout.parts), layout.members));
  }
}

}  // namespace spadix::detail
