#include <spadix/backends/primitives/elementwise.hpp>

namespace spadix::detail {

void for_rectangles(const Context& ctx, const char* label, Offset rows, Offset cols,
                    Offset work_per_item, bool in_blocks, FunctionRef<const Rectangle&> body) {
  if (!in_blocks) {
    return for_ranges(ctx, label, rows * cols, work_per_item, [&](Offset begin, Offset end) {
      Offset top = begin / cols;
      const Offset bottom = end / cols;
      if (top == bottom) return body({top, top + 1, begin % cols, end % cols});
      if (begin % cols > 0) {
        body({top, top + 1, begin % cols, cols});
        ++top;
      }
      body({top, bottom, 0, cols});
      if (end % cols > 0) body({bottom, bottom + 1, 0, end % cols});
    });
  }
  constexpr Offset side = 64;
  const Offset across = ceil_div(cols, side);
  const Offset work = work_per_item * std::min(rows, side) * std::min(cols, side);
  for_ranges(ctx, label, ceil_div(rows, side) * across, work, [&](Offset first, Offset last) {
    for (Offset block = first; block < last; ++block) {
      const Offset top = block / across * side;
      const Offset left = block % across * side;
      body({top, std::min(top + side, rows), left, std::min(left + side, cols)});
    }
  });
}

}  // namespace spadix::detail
