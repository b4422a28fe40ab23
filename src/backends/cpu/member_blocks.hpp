// How a CPU's threads share out the rows of a batch. They take whole members as far as they can,
// since a member's dense rows then pass through one core's caches, and only once.
#pragma once

#include <spadix/backends/cpu/row_blocks.hpp>

namespace spadix::detail {

struct MemberBlock : RowBlock {
  Offset member;
  int part;
};

class MemberBlocks {
 public:
  /// `work` is that of an entry. If `is_buffered`, no block has more entries than `room()`, so that
  /// each part can keep a number for each.
  MemberBlocks(const Context& ctx, const RowPlan& plan, Offset members, Offset work,
               bool is_buffered = false);

  int parts() const { return parts_; }
  Offset room() const { return room_; }

  /// Runs `body` on blocks that cover the rows of every member. `access` has what one reads.
  void run(const char* label, RowAccess access, FunctionRef<const MemberBlock&> body) const;

  /// Calls `body` on the blocks of some rows of one member, on the calling thread.
  void walk(MemberBlock rows, RowAccess access, FunctionRef<const MemberBlock&> body) const;

 private:
  const Context& ctx_;
  const RowPlan& plan_;
  Offset members_;
  Offset room_ = 0;
  int parts_;
};

}  // namespace spadix::detail
