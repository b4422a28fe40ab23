// A function with all but its dependences left out. A vertex is a set of elements, each of which
// depends on some of those of the first vertex, the variable.
#pragma once

#include <map>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/ir/setting.hpp>

namespace spadix::detail {

/// Building it runs no kernel. Equal vertices are one, so an op that keeps each element in its
/// place adds none, and neither do the numbers and arrays that it meets.
class ElementGraph {
 public:
  using Id = std::size_t;
  static constexpr Id variable = 0;

  /// For the guard's message.
  struct Cause {
    const char* op = nullptr;
    const char* remedy = nullptr;
  };

  explicit ElementGraph(Offset variables);

  /// The items that a link ties to those of `to`.
  Id linked(const Link& link, Id to, const Cause& cause);
  /// Elements that depend on all that those of `a` or of `b` do.
  Id joined(Id a, Id b);

  PatternMemo::Description description(Id result) const;
  /// From the elements of `result` to those of the variable. Throws, for `op`, if the guard refuses
  /// it or a step on the way.
  Relation pattern(const Setting& setting, const char* op, Id result) const;

 private:
  class Elimination;

  /// Without a link, it joins its two inputs. With one, they are the same.
  struct Vertex {
    Id a;
    Id b;
    std::optional<Link> link = std::nullopt;
    Cause cause = {};
  };

  Id add(Vertex vertex);
  /// Whether a short search finds `part` among what `whole` joins.
  bool covers(Id whole, Id part) const;

  Offset variables_;
  std::vector<Vertex> vertices_;
  std::map<std::vector<std::uint64_t>, Id> known_;
  PatternMemo::Description description_;
};

}  // namespace spadix::detail
