// The GPU's row and dot schedules for a batch: one launch has their teams once for each member.
#pragma once

#include <spadix/backends/primitives/teams.hpp>

namespace spadix::detail {

/// A kernel for the first of `members`. It also provides:
///
///   void advance(Offset members);   // makes it the kernel of a later one
template <class Kernel>
struct EachMember : Kernel {
  Offset members;
};

/// A member's teams are neighbours, and so share the dense rows that they read.
template <class Body>
struct MemberTeams {
  Body body;
  Offset teams;  // of one member

  KOKKOS_FUNCTION auto scratch(TeamMemory& memory, int threads) const {
    return body.scratch(memory, threads);
  }

  template <class Team, class Scratch>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, const Scratch& s) const {
    Body own = body;
    own.kernel.advance(team.index / teams);
    own(Team{team.index % teams, team.threads}, s);
  }
};

/// The overload that a schedule finds for such a kernel.
template <int resident = 0, template <class, int...> class Body, class Kernel, int... sizes>
void for_teams(const Context& ctx, const char* label, Offset teams, int threads,
               const Body<EachMember<Kernel>, sizes...>& body) {
  for_teams<resident>(ctx, label, teams * body.kernel.members, threads,
                      MemberTeams<Body<EachMember<Kernel>, sizes...>>{body, teams});
}

}  // namespace spadix::detail
