// The GPU's row and dot schedules for a batch: one launch has their teams once for each member.
#pragma once

#include <spadix/backends/gpu/dot_schedule.hpp>
#include <spadix/backends/gpu/row_schedule.hpp>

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

template <int resident, class Body>
void for_member_teams(const Context& ctx, const char* label, Offset teams, int threads,
                      const Body& body) {
  for_teams<resident>(ctx, label, teams * body.kernel.members, threads,
                      MemberTeams<Body>{body, teams});
}

// The overloads that the two schedules find for such a kernel.
template <int resident, class Kernel, int pack, int packs, int unroll, bool is_single>
void for_teams(const Context& ctx, const char* label, Offset teams, int threads,
               const RowTeams<EachMember<Kernel>, pack, packs, unroll, is_single>& body) {
  for_member_teams<resident>(ctx, label, teams, threads, body);
}
template <class Kernel, int pack, int packs>
void for_teams(const Context& ctx, const char* label, Offset teams, int threads,
               const DotTeams<EachMember<Kernel>, pack, packs>& body) {
  for_member_teams<0>(ctx, label, teams, threads, body);
}

}  // namespace spadix::detail
