// The steps are taken in the order in which they would run. Each shape has at most one open group
// for the collectives that it awaits, which later steps may join, and which is closed as soon as
// anything else needs one of its values. An open group thus reads only what is settled, so no cycle
// can form.
//
// Two rules refine that. Small steps that read a group's sums, such as the division of a mean, wait
// until it closes, so that a loss and its gradient share a kernel. And a group takes no more steps
// once other kernels have made much beside it, or a waiting step would hold as much, so that it
// keeps no array of a time loop alive.
#include <queue>
#include <spadix/grad/passes/awaited.hpp>
#include <spadix/grad/passes/fuse_chains.hpp>
#include <spadix/grad/rules/chain.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <utility>

namespace spadix::detail {
namespace {

using pointwise::Program;
using StepNumbers = std::vector<std::size_t>;

class FusionGroups {
 public:
  FusionGroups(const Setting& setting, const Terms& roots)
      : setting_(setting),
        steps_(oldest_first(roots)),
        awaited_(awaited_collectives(steps_)),
        facts_(steps_.size()) {
    for (std::size_t k = 0; k < steps_.size(); ++k) {
      facts_[k].timed_by = k;
      facts_[k].inner = term::passes_on(steps_[k]) ? facts_[steps_.input(k, 0)].inner : k;
    }
    for (const Term& root : roots) ++facts_[source_of(steps_.index(root))].readers;
    for (std::size_t k = steps_.size(); k-- > 0;) {
      const bool is_passed = facts_[k].inner != k || steps_[k]->is(Code::broadcast);
      if (is_passed && facts_[k].readers == 0) continue;
      for (std::size_t i = 0; i < steps_.arity(k); ++i)
        ++facts_[source_of(steps_.input(k, i))].readers;
    }
  }

  Terms fused(const Terms& roots) {
    for (std::size_t k = 0; k < steps_.size(); ++k) {
      take(k);
      take_due();
    }
    while (Group* group = find([](const Group&) { return true; })) {
      close(*group);
      take_due();
    }
    Terms results;
    results.reserve(roots.size());
    for (const Term& root : roots) results.push_back(facts_[steps_.index(root)].result);
    return results;
  }

 private:
  static constexpr std::size_t most_waiting = 256;
  static constexpr double small_bytes = 256;

  struct Group {
    bool is_open() const { return !members.empty(); }

    const Node* domain = nullptr;  // a term of its shape
    StepNumbers members;
    StepNumbers operands;  // from outside, numbers included
    StepNumbers waiting;
    int numbers = 0;
    int outputs = 0;  // the members with readers that have not joined
    double bytes_beside = 0;
  };

  struct Facts {
    std::size_t inner;       // the step behind views that pass their input on
    std::size_t timed_by;    // the step whose age it takes
    int readers = 0;         // through such views and broadcasts, and outside its group
    Group* group = nullptr;  // the open one that it is in, or waits for
    bool is_member = false;
    Term result;  // null if it is computed within a kernel only
  };

  std::size_t least_of(std::size_t k) const {
    return steps_[k]->is(Code::broadcast) ? steps_.input(k, 0) : k;
  }
  std::size_t source_of(std::size_t k) const { return facts_[least_of(k)].inner; }

  template <class Test>
  Group* find(const Test& test) {
    for (Group& group : groups_) {
      if (group.is_open() && test(group)) return &group;
    }
    return nullptr;
  }

  /// A term with the shape that a step loops over, or null if no program can do the step.
  const Node* domain_of(const Node& x) const {
    if (!x.is(Code::pointwise) && !x.is(Code::sum)) return nullptr;
    const Node& domain = *x.inputs[0];
    const bool suits =
        x.scalar != ScalarType::extended && domain.size() > 0 && !setting_.refuses(domain.bytes());
    return suits ? &domain : nullptr;
  }

  static bool is_alike(const Node& a, const Node& b) {
    return a.scalar == b.scalar && a.rows == b.rows && a.cols == b.cols;
  }
  static bool is_one_a_row(const Node& x, const Node& domain) {
    return x.scalar == domain.scalar && domain.rows > 1 && domain.cols > 1 &&
           domain.cols <= Program::widest_row && std::min(x.rows, x.cols) == 1 &&
           std::max(x.rows, x.cols) == domain.rows;
  }

  /// Whether a step over `domain` could join the group of its operand, and read that there.
  bool reads_within(const Node& domain, std::size_t operand) const {
    const std::size_t source = source_of(operand);
    if (!facts_[source].is_member) return false;
    const Node& own = *facts_[source].group->domain;
    const Node& value = *steps_[source];
    const Node& seen = *steps_[least_of(operand)];
    if (is_alike(value, own)) return is_alike(domain, own) && is_alike(seen, own);
    if (!is_one_a_row(value, own) || (value.is(Code::sum) && value.cols != 1)) return false;
    return is_alike(domain, own) ? seen.cols == 1 : is_one_a_row(domain, own);
  }

  /// The group that step k would join: that of the rows whose values it reads, or of its shape.
  Group* group_for(std::size_t k, const Node& domain) {
    const auto awaits_alike = [&](const Group& group) {
      return awaited_[group.members[0]] == awaited_[k];
    };
    for (std::size_t i = 0; i < steps_.arity(k); ++i) {
      const std::size_t operand = steps_.input(k, i);
      Group* group = facts_[source_of(operand)].group;
      if (reads_within(domain, operand) && !is_alike(domain, *group->domain) &&
          awaits_alike(*group))
        return group;
    }
    return find(
        [&](const Group& group) { return is_alike(domain, *group.domain) && awaits_alike(group); });
  }

  /// An open group that must run before step k, which would join `own`.
  Group* obstacle(std::size_t k, const Node* domain, const Group* own) const {
    for (std::size_t i = 0; i < steps_.arity(k); ++i) {
      const std::size_t operand = steps_.input(k, i);
      if (own != nullptr && facts_[source_of(operand)].group == own &&
          reads_within(*domain, operand)) {
        continue;
      }
      if (Group* group = facts_[operand].group) return group;
    }
    return nullptr;
  }

  static bool is_crowded(const Group& group) {
    return group.bytes_beside > std::max(group.domain->bytes() / 2, small_bytes);
  }

  /// Whether step k, which needs `group` to run first, can be put off until that has to.
  bool can_wait(std::size_t k, const Node* domain, Group& group) {
    if (steps_[k]->is_view()) return true;
    if (domain == nullptr || 2 * domain->size() > group.domain->size()) return false;
    // It would keep a member from going, even if it reads only a slice.
    for (const Term& input : steps_[k]->inputs) {
      const Term& held = viewed(input);
      const Facts& facts = facts_[steps_.index(held)];
      if (facts.is_member && is_alike(*held, *facts.group->domain))
        group.bytes_beside += held->bytes();
    }
    return group.waiting.size() < most_waiting && !is_crowded(group);
  }

  static bool has_room(const Group& group) {
    const auto operands = static_cast<int>(group.operands.size()) + 2;
    return !is_crowded(group) &&
           static_cast<int>(group.members.size()) + operands < Program::most_values &&
           group.numbers + 2 <= Program::most_constants &&
           operands - group.numbers + group.outputs < Program::most_arrays;
  }

  /// Takes the earliest step that is due, until none is left.
  void take_due() {
    while (!due_.empty()) {
      const std::size_t k = due_.top();
      due_.pop();
      take(k);
    }
  }

  void take(std::size_t k) {
    const Node& step = *steps_[k];
    const Node* domain = domain_of(step);
    Group* own = domain != nullptr ? group_for(k, *domain) : nullptr;
    Group* first = obstacle(k, domain, own);
    if (first != nullptr) {
      if (can_wait(k, domain, *first)) {
        facts_[k].group = first;
        return first->waiting.push_back(k);
      }
    } else if (domain == nullptr) {
      settle(k);
      if (step.op->kind == Op::Kind::kernel) note_made(step.bytes());
      for (const TensorType& output : step.outputs) note_made(output.bytes());
      return;
    } else {
      const auto fewer = [](const Group& a, const Group& b) {
        return a.members.size() < b.members.size();
      };
      first = own != nullptr ? own : &*std::min_element(groups_.begin(), groups_.end(), fewer);
      if (!first->is_open()) first->domain = domain;
      if (!first->is_open() || (first == own && has_room(*own))) return join(*first, k);
    }
    close(*first);
    due_.push(k);
  }

  void join(Group& group, std::size_t k) {
    for (std::size_t i = 0; i < steps_.arity(k); ++i) {
      const std::size_t least = least_of(steps_.input(k, i));
      if (Facts& source = facts_[facts_[least].inner]; source.is_member) {
        if (--source.readers == 0) --group.outputs;
        continue;
      }
      // A vector may be read both as a row and, by a step with one element a row, as a column.
      const bool is_number = term::number_value(steps_[least]).has_value();
      const bool turns =
          !is_number && steps_[least]->cols > 1 && !is_alike(*steps_[k]->inputs[0], *group.domain);
      const std::size_t key = 2 * least + (turns ? 1 : 0);
      if (std::find(group.operands.begin(), group.operands.end(), key) != group.operands.end())
        continue;
      group.operands.push_back(key);
      if (is_number) ++group.numbers;
    }
    group.members.push_back(k);
    ++group.outputs;
    facts_[k].group = &group;
    facts_[k].is_member = true;
  }

  void note_made(double bytes) {
    for (Group& group : groups_) group.bytes_beside += group.is_open() ? bytes : 0;
  }

  /// A recomputed step has no time of its own: it runs when it is first needed.
  bool is_later(std::size_t a, std::size_t b) const {
    const Node& x = *steps_[a];
    const Node& y = *steps_[b];
    return x.is_recomputed != y.is_recomputed ? y.is_recomputed : x.age() > y.age();
  }

  /// Gives a step its result, on those of its inputs.
  void settle(std::size_t k) {
    bool is_same = facts_[k].timed_by == k;
    for (std::size_t i = 0; i < steps_.arity(k); ++i) {
      const Term& input = facts_[steps_.input(k, i)].result;
      if (!input) return;  // it is a view that only its group read
      is_same = is_same && input == steps_[k]->inputs[i];
    }
    if (is_same) return void(facts_[k].result = steps_[k]);
    Terms inputs(steps_.arity(k));
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = facts_[steps_.input(k, i)].result;
    const auto copy = copy_on(steps_[k], std::move(inputs));
    copy->take_age_of(*steps_[facts_[k].timed_by]);
    facts_[k].result = copy;
  }

  void make_kernel(const Group& group, const Node& timed_by) {
    term::Chain chain(group.domain->rows, group.domain->cols);
    std::vector<TensorType> types;
    for (const std::size_t k : group.members) chain.add(steps_[k]);
    for (const std::size_t k : group.members) {
      if (facts_[k].readers == 0) continue;
      chain.output(steps_[k]);
      types.push_back(*steps_[k]);
    }
    for (Term& input : chain.inputs) input = facts_[steps_.index(input)].result;
    const auto kernel = std::move(chain).kernel(std::move(types));
    kernel->take_age_of(timed_by);
    std::size_t index = 0;
    for (const std::size_t k : group.members) {
      if (facts_[k].readers == 0) continue;
      const auto output = std::const_pointer_cast<Node>(output_of(kernel, index++));
      output->take_age_of(timed_by);
      facts_[k].result = output;
    }
  }

  void close(Group& group) {
    std::size_t last = facts_[group.members[0]].timed_by;
    double bytes = 0;
    for (const std::size_t k : group.members) {
      if (is_later(facts_[k].timed_by, last)) last = facts_[k].timed_by;
      if (facts_[k].readers > 0) bytes += steps_[k]->bytes();
      facts_[k].group = nullptr;
      facts_[k].is_member = false;
    }
    group.members.size() == 1 ? settle(group.members[0]) : make_kernel(group, *steps_[last]);

    for (const std::size_t k : group.waiting) {
      Facts& own = facts_[k];
      own.group = nullptr;
      if (!steps_[k]->is_recomputed && is_later(last, own.timed_by)) own.timed_by = last;
      due_.push(k);
    }
    for (StepNumbers* list : {&group.members, &group.operands, &group.waiting}) list->clear();
    group.numbers = group.outputs = 0;
    group.bytes_beside = 0;
    note_made(bytes);
  }

  const Setting& setting_;
  const Ordered<Node> steps_;
  const std::vector<std::size_t> awaited_;
  std::vector<Facts> facts_;
  std::array<Group, 6> groups_;
  /// Steps to take again, now that a group has closed.
  std::priority_queue<std::size_t, StepNumbers, std::greater<>> due_;
};

}  // namespace

Terms fuse_chains(const Setting& setting, const Terms& roots) {
  if (!setting.options.rewrite || !contain(roots, codes(Code::pointwise))) return roots;
  return FusionGroups(setting, roots).fused(roots);
}

}  // namespace spadix::detail
