#include <algorithm>
#include <spadix/error.hpp>
#include <spadix/grad/passes/element_graph.hpp>

namespace spadix::detail {

/// Finds the columns of each vertex, from the variable up. Done plainly, that would copy a long row
/// to all the elements that read it, even if only one of them is used, or all are summed again. So
/// a long row is set aside and becomes one new column, and only the result has those expanded.
class ElementGraph::Elimination {
 public:
  Elimination(const ElementGraph& graph, const Setting& setting, const char* op)
      : graph_(graph), setting_(setting), op_(op), columns_(graph.variables_) {}

  Relation pattern(Id result) {
    const std::vector<Vertex>& vertices = graph_.vertices_;
    std::vector<Id> last_reader(result + 1);
    for (Id k = 1; k <= result; ++k) last_reader[vertices[k].a] = last_reader[vertices[k].b] = k;

    check_elements(graph_.variables_, "the variable");
    std::vector<Columns> found(result + 1);
    for (Id k = 1; k <= result; ++k) {
      const Vertex& vertex = vertices[k];
      found[k] = vertex.link ? through(vertex, found[vertex.a], k == result)
                             : either(found[vertex.a], found[vertex.b], k == result);
      for (const Id input : {vertex.a, vertex.b}) {
        if (last_reader[input] == k) found[input] = {};
      }
    }

    Relation all = listed(found[result]);
    for (; !aside_.empty(); aside_.pop_back()) {
      const auto& [first, rows] = aside_.back();
      all = expanded(setting_.ctx, all, first, rows.relation, guard(rows.cause, true));
    }
    guard(found[result].cause, true)(all->nnz);
    return all;
  }

 private:
  struct Columns {
    Relation relation;  // null for the variable's own
    /// The link since the last long rows that gathers the most items for each of its own, and their
    /// number.
    Cause cause;
    double gathered = 0;
  };

  Columns through(const Vertex& vertex, Columns& input, bool is_result) {
    const Context& ctx = setting_.ctx;
    const Link& link = *vertex.link;
    check_elements(std::max(link.from(), link.to()), vertex.cause.op);
    // The more often a row is about to be copied, the sooner it counts as long.
    constexpr Offset long_row = 64;
    constexpr Offset short_row = 4;
    const Offset copies = link.from() / std::max<Offset>(link.to(), 1);
    set_aside(input, std::max(short_row, long_row / std::max<Offset>(copies, 1)));

    Columns own{link.relation(ctx, guard(vertex.cause, false)), vertex.cause};
    own.gathered = static_cast<double>(own.relation->nnz) /
                   static_cast<double>(std::max<Offset>(link.from(), 1));
    if (!input.relation) return own;
    Columns result = own.gathered > input.gathered ? own : input;
    result.relation = composed(ctx, own.relation, input.relation, guard(result.cause, is_result));
    return result;
  }

  Columns either(const Columns& a, const Columns& b, bool is_result) {
    Columns result = a.gathered >= b.gathered && a.cause.op != nullptr ? a : b;
    result.relation = either_of(setting_.ctx, listed(a), listed(b), guard(result.cause, is_result));
    return result;
  }

  void set_aside(Columns& x, Offset limit) {
    if (!x.relation) return;
    const Abridged parts = abridged(setting_.ctx, x.relation, limit, columns_);
    if (!parts.shortened) return;
    aside_.emplace_back(columns_, Columns{parts.long_rows, x.cause});
    columns_ = parts.shortened->cols;
    x = {parts.shortened, x.cause};
  }

  Relation listed(const Columns& x) {
    if (x.relation) return x.relation;
    const Offset n = graph_.variables_;
    if (!identity_) identity_ = numbered_elements(setting_.ctx, 1, n, {n, 0, 0, 1});
    return identity_;
  }

  void check_elements(Offset count, const char* of) const {
    if (count > max_extent) {
      fail(op_, of, " has ", count, " elements, but a pattern can follow at most ", max_extent);
    }
    const std::string what = join("the pattern of ", count, " elements of ", of);
    const double bytes = static_cast<double>(count) * sizeof(Index);
    if (setting_.refuses(bytes)) setting_.refuse(op_, what, bytes);
  }

  /// The result is judged by its values, and a step on the way by its indices.
  EntryCheck guard(const Cause& cause, bool is_result) const {
    return [this, cause, is_result](Offset entries) {
      const Offset each = is_result ? size_of(setting_.type) : Offset{sizeof(Index)};
      const double bytes = static_cast<double>(entries) * static_cast<double>(each);
      if (!setting_.refuses(bytes)) return;
      fail(op_, "refusing to allocate a pattern with at least ", entries,
           " entries: ", bytes_text(bytes), " for inputs of ", bytes_text(setting_.input_bytes),
           ". `", cause.op != nullptr ? cause.op : op_,
           "` makes many elements depend on many others. ",
           cause.remedy != nullptr
               ? cause.remedy
               : "Give its result unknowns and equations of its own, use jvp() for products",
           ", or raise Options::max_dense_bytes from ", setting_.options.max_dense_bytes);
    };
  }

  const ElementGraph& graph_;
  const Setting& setting_;
  const char* op_;
  Offset columns_;                                 // with the new ones
  std::vector<std::pair<Offset, Columns>> aside_;  // long rows, and the column of the first
  Relation identity_;
};

ElementGraph::ElementGraph(Offset variables)
    : variables_(variables),
      vertices_{{variable, variable}},
      description_{{static_cast<std::uint64_t>(variables)}, {}} {}

ElementGraph::Id ElementGraph::linked(const Link& link, Id to, const Cause& cause) {
  return link.is_identity() ? to : add({to, to, link, cause});
}

ElementGraph::Id ElementGraph::joined(Id a, Id b) {
  const Id earlier = std::min(a, b);
  const Id later = std::max(a, b);
  return covers(later, earlier) ? later : add({earlier, later});
}

bool ElementGraph::covers(Id whole, Id part) const {
  constexpr std::size_t most_visits = 64;
  std::vector<Id> parts{whole};
  for (std::size_t k = 0; k < parts.size() && k < most_visits; ++k) {
    const Id next = parts[k];
    if (next == part) return true;
    const Vertex& vertex = vertices_[next];
    if (next > part && !vertex.link) parts.insert(parts.end(), {vertex.a, vertex.b});
  }
  return false;
}

ElementGraph::Id ElementGraph::add(Vertex vertex) {
  std::vector<std::uint64_t> words{vertex.a, vertex.b};
  std::vector<std::weak_ptr<const void>> named;
  if (vertex.link) vertex.link->describe(words, named);
  const auto [found, is_new] = known_.try_emplace(words, vertices_.size());
  if (is_new) {
    vertices_.push_back(std::move(vertex));
    description_.words.insert(description_.words.end(), words.begin(), words.end());
    description_.named.insert(description_.named.end(), named.begin(), named.end());
  }
  return found->second;
}

PatternMemo::Description ElementGraph::description(Id result) const {
  PatternMemo::Description all = description_;
  all.words.push_back(result);
  return all;
}

Relation ElementGraph::pattern(const Setting& setting, const char* op, Id result) const {
  return Elimination(*this, setting, op).pattern(result);
}

}  // namespace spadix::detail
