#include <spadix/grad/passes/merge.hpp>
#include <spadix/grad/passes/recompute.hpp>
#include <spadix/grad/passes/value_numbers.hpp>
#include <spadix/grad/rules/pullback.hpp>

namespace spadix::detail {
namespace {

std::vector<std::size_t> mergeable_numbers(const Ordered<Node>& graph, bool has_gates) {
  std::vector<bool> is_variable(graph.size());
  for (const Term& x : graph) {
    if (!x->is(Code::pullback)) continue;
    for (const Term& variable : term::Request(*x).variables)
      is_variable[graph.index(variable)] = true;
  }
  const std::vector<int> scopes = has_gates ? checkpoints_of(graph) : std::vector<int>();
  ValueNumbers numbers(graph);
  for (std::size_t k = 0; k < graph.size(); ++k) {
    const Node& x = *graph[k];
    if (is_variable[k] || x.is_recomputed || x.op->calls_user()) {
      numbers.add_alone();
    } else {
      numbers.add(has_gates ? scopes[k] : 0);
    }
  }
  return numbers.all();
}

/// Takes the nodes in the order in which they would run. A repeat is looked at only once something
/// that stays reads it, so the inner nodes of a repeated chain are never held.
class Merger {
 public:
  Merger(const Ordered<Node>& graph, std::vector<std::size_t> numbers)
      : graph_(graph),
        numbers_(std::move(numbers)),
        latest_(graph.size(), none),
        last_reader_(graph.size()),
        terms_(graph.size()) {}

  Terms merged(const Terms& roots) {
    for (const Term& root : roots) last_reader_[graph_.index(root)] = graph_.size();
    for (std::size_t k = graph_.size(); k-- > 0;) {
      for (std::size_t i = 0; i < graph_.arity(k); ++i) {
        std::size_t& last = last_reader_[graph_.input(k, i)];
        last = std::max(last, i == 0 && graph_[k]->is_view() ? last_reader_[k] : k);
      }
    }
    for (std::size_t k = 0; k < graph_.size(); ++k) {
      if (numbers_[k] == k) decide(k);
    }
    for (const Term& root : roots) decide(graph_.index(root));
    return graph_.select(terms_, roots);
  }

 private:
  static constexpr std::size_t none = AddressIndex::none;
  /// An array this small weighs no more than the nodes that would compute it again.
  static constexpr double small_bytes = 1024;

  void decide(std::size_t start) {
    for (pending_.push_back(start); !pending_.empty();) {
      const std::size_t k = pending_.back();
      const std::size_t earlier = latest_[numbers_[k]];
      if (!terms_[k] && earlier != none && !graph_[k]->is_view() && holds(earlier, k))
        terms_[k] = terms_[earlier];
      if (terms_[k]) {
        pending_.pop_back();
      } else if (!awaits_inputs(k)) {
        keep(k, earlier);
      }
    }
  }

  /// Whether the array of `earlier` can stay until `repeat` would have computed it.
  bool holds(std::size_t earlier, std::size_t repeat) {
    std::size_t& last = last_reader_[earlier];
    if (last < repeat && graph_[repeat]->bytes() > small_bytes) {
      std::size_t* best = nullptr;
      for (std::size_t& until : held_until_) {
        if (until <= last && (best == nullptr || until > *best)) best = &until;
      }
      if (best == nullptr) return false;
      *best = repeat;
    }
    last = std::max(last, last_reader_[repeat]);
    return true;
  }

  bool awaits_inputs(std::size_t k) {
    for (std::size_t i = graph_.arity(k); i-- > 0;) {
      if (!terms_[graph_.input(k, i)]) pending_.push_back(graph_.input(k, i));
    }
    return pending_.back() != k;
  }

  /// A view has no array of its own, so it merges whenever its inputs have.
  void keep(std::size_t k, std::size_t earlier) {
    const Term& x = graph_[k];
    Terms inputs(graph_.arity(k));
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = terms_[graph_.input(k, i)];
    if (earlier != none && x->is_view() && terms_[earlier]->inputs == inputs) {
      terms_[k] = terms_[earlier];
      return;
    }
    terms_[k] = x;
    if (inputs != x->inputs) terms_[k] = copy_on(x, std::move(inputs));
    latest_[numbers_[k]] = k;
  }

  const Ordered<Node>& graph_;
  std::vector<std::size_t> numbers_;
  std::vector<std::size_t> latest_;       // by number: the last node that stays
  std::vector<std::size_t> last_reader_;  // of a node or of a view of it
  Terms terms_;                           // in each node's place, once that is decided
  std::vector<std::size_t> pending_;
  /// Each of these holds one array at a time past its last reader.
  std::array<std::size_t, 4> held_until_ = {};
};

}  // namespace

Terms merge_equal(const Setting& setting, const Terms& roots) {
  if (!setting.options.rewrite) return roots;
  const bool has_gates = contain(roots, codes(Code::gate));
  Ordered<Node> graph(roots);
  const std::vector<std::size_t> numbers = mergeable_numbers(graph, has_gates);
  bool repeats_kernel = false;
  for (std::size_t k = 0; k < graph.size(); ++k)
    repeats_kernel = repeats_kernel || (numbers[k] != k && !graph[k]->is_view());
  if (!repeats_kernel) return roots;
  graph.sort_by_age();
  return Merger(graph, mergeable_numbers(graph, has_gates)).merged(roots);
}

}  // namespace spadix::detail
