#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/passes/value_numbers.hpp>
#include <spadix/grad/rules/dropout.hpp>
#include <spadix/grad/rules/inputs.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/runtime/plan_memo.hpp>
#include <utility>

namespace spadix::detail {
namespace {

// These bound what is held. Beside larger inputs the passes cost little.
constexpr double most_input_bytes = 1 << 25;
constexpr std::int64_t most_nodes = 10'000;

/// Appends the graph's form to `words`, and its inputs and dropouts to `inputs`. False if it has
/// no form, because some op is known only by its address.
bool describe_form(const Values& results, PlanMemo::Words& words, Terms& inputs) {
  const Terms roots = terms_of(results);
  if (std::any_of(roots.begin(), roots.end(), [](const Term& x) { return x->height > most_nodes; }))
    return false;
  const Ordered<Node> graph = oldest_first(roots);
  if (graph.size() > most_nodes) return false;

  AddressIndex places;                         // inputs that start at one place may be merged
  std::map<std::uint64_t, std::size_t> seeds;  // and so may dropouts with one seed
  words.reserve(words.size() + 13 * graph.size());
  for (std::size_t k = 0; k < graph.size(); ++k) {
    const Term& x = graph[k];
    if (x->op->calls_user()) return false;
    Form form = form_of(*x);
    if (const Array* array = term::array_of(x)) {
      const void* start = array->data != nullptr ? array->data : &places;
      const std::size_t place = places.find(start);
      form[0] = place != AddressIndex::none ? place : places.add(start);
      inputs.push_back(x);
    } else if (const std::uint64_t* seed = term::seed_of(x)) {
      form[term::seed_attribute] = seeds.try_emplace(*seed, seeds.size()).first->second;
      inputs.push_back(x);
    } else if (form[0] == address_of(x->op.get())) {
      if (!x->is(Code::mark) && !term::is_source(x)) return false;
      form[0] = 0;  // a mark or a hole is nothing but its place in the graph
    }
    words.insert(words.end(), form.begin(), form.end());
    words.push_back(graph.arity(k) << 16U | static_cast<unsigned>(x->op->code) << 1U |
                    (x->is_recomputed ? 1U : 0U));
    for (std::size_t i = 0; i < graph.arity(k); ++i) words.push_back(graph.input(k, i));
  }
  for (const Value& result : results) {
    words.push_back(graph.index(result.term));
    words.push_back(result.imag ? graph.index(result.imag) : graph.size());
    words.push_back(number_of(result.support));
  }
  return true;
}

/// Lends the arrays and seeds of one call's inputs to a kept graph's.
class LentInputs {
 public:
  LentInputs(const Terms& from, const Terms& to) : to_(to) {
    for (std::size_t k = 0; k < to.size(); ++k) {
      if (std::uint64_t* seed = term::seed_of(to[k])) {
        *seed = *term::seed_of(from[k]);
      } else {
        term::set_array(to[k], *term::array_of(from[k]));
      }
    }
  }
  ~LentInputs() {
    for (const Term& x : to_) {
      if (term::seed_of(x) == nullptr) term::set_array(x, {});
    }
  }
  LentInputs(const LentInputs&) = delete;
  LentInputs& operator=(const LentInputs&) = delete;

 private:
  const Terms& to_;
};

}  // namespace

void PlanMemo::with_plan(const Setting& setting, Lowered lowered, Words words,
                         const Compile& compile, const Use& use) {
  Terms inputs;
  words.push_back(bits_of(setting.input_bytes));
  words.push_back(static_cast<std::uint64_t>(setting.type));
  const bool has_form = !std::exchange(is_first_call_, false) &&
                        setting.ctx.coordinator() == nullptr &&
                        setting.input_bytes <= most_input_bytes && lowered.computed.empty() &&
                        describe_form(lowered.results, words, inputs);
  if (!has_form || words != form_) {
    entry_ = nullptr;
    form_ = has_form ? std::move(words) : Words();
    Compiled compiled = compile(std::move(lowered));
    return use(compiled);
  }
  if (!entry_) {
    // It needs inputs of its own, since a pullback's outlive the call.
    std::map<Term, Term> replacements;
    Terms own;
    for (const Term& x : inputs) {
      const Array* array = term::array_of(x);
      own.push_back(replacements[x] =
                        array != nullptr ? term::input(*array) : term::with_own_seed(x));
    }
    set_terms(lowered.results, substitute(terms_of(lowered.results), replacements));
    entry_ = std::make_shared<Entry>(Entry{lowered.results, std::move(own), compile(lowered)});
  }
  const std::shared_ptr<Entry> entry = entry_;
  const LentInputs lent(inputs, entry->inputs);
  use(entry->compiled);
}

}  // namespace spadix::detail
