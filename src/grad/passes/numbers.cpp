#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/passes/numbers.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix::detail {

Array DeviceNumbers::at(const Context& ctx, ScalarType type, double value) {
  const std::pair key(type, bits_of(value));
  auto found = entries_.find(key);
  if (found == entries_.end())
    found = entries_.emplace(key, Entry{constant_array(ctx, type, 1, 1, value)}).first;
  found->second.idle_rounds = 0;
  return found->second.array;
}

void DeviceNumbers::next_round() {
  for (auto entry = entries_.begin(); entry != entries_.end();)
    entry = ++entry->second.idle_rounds > 2 ? entries_.erase(entry) : std::next(entry);
}

Terms place_numbers(const Setting& setting, const Terms& roots) {
  if (setting.ctx.schedule() != Schedule::teams) return roots;
  return rewrite(roots, codes(Code::number), [&](const Term& x) -> Term {
    if (!x->is(Code::number)) return nullptr;
    const double value = *term::number_value(x);
    // An argument may change with every call, and would only crowd the memo.
    return term::input(term::is_variable(x) || setting.numbers == nullptr
                           ? constant_array(setting.ctx, x->scalar, 1, 1, value)
                           : setting.numbers->at(setting.ctx, x->scalar, value));
  });
}

}  // namespace spadix::detail
