// Saying where in a batch a solve has failed.
#pragma once

#include <functional>
#include <spadix/ops/solvers/linear_system.hpp>

namespace spadix::detail {

/// "member 3: ", to go in front of a cause, or nothing unless there are several.
std::string member_label(Offset member, Offset members);

/// Runs `body`, and names the member in a SolveFailure that it throws.
void in_member(Offset member, Offset members, const std::function<void()>& body);

/// Throws if `b` holds NaN or infinity, and names the column if it has several.
void require_finite_sides(const char* op, const VectorSpace& space, const Array& b);

/// How the caller's right-hand sides became the columns of one solve: member after member, each
/// with `parts` times its `count`, since real and imaginary parts may be solved for apart.
struct SideLayout {
  Offset count = 0;
  Offset parts = 1;
  Offset members = 1;
};

/// Runs `body`. A SolveFailure that names a column then names the caller's, and its member.
void with_callers_sides(const SideLayout& layout, const std::function<void()>& body);

}  // namespace spadix::detail
