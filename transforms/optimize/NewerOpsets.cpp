#include <algorithm>

#include "BuiltInRules.h"
#include "nomnigraph/Internal/Expression.h"
#include "nomnigraph/Internal/Matcher.h"
#include "nomnigraph/Transformations/Passes.h"

namespace nom::transforms {

using namespace repr;

NewerOpset gainsOfNewerOpset(const NNModule& module, const std::vector<std::string>& skip) {
  using rules::detail::Term;
  NewerOpset gains;
  const std::vector<NodeRef> ops = module.opsInOrder();
  for (const auto& rule : rules::Access::rules(simplifyingRules())) {
    const OpDef* newest = nullptr;
    for (const Term& result : rule->results) {
      forEachTerm(result, [&](const Term& each) {
        if (each.def && each.def->since > (newest ? newest->since : module.opset))
          newest = each.def;
      });
    }
    // An operator whose meaning changed, as Softmax did, is no news.
    if (!newest || findOperator(newest->name, module.opset) ||
        std::ranges::count(skip, rule->info.name) +
                std::ranges::count(gains.operators, newest->name) >
            0)
      continue;
    rules::detail::Matcher matcher(*rule, module);
    matcher.assumeOpset(newest->since);
    const auto isAllowed = [&] {
      return rule->guard.empty() || holds(rule->guard.front(), matcher.bindings());
    };
    if (std::ranges::none_of(ops, [&](NodeRef op) { return matcher.match(op.id(), isAllowed); }))
      continue;
    gains.opset = std::max(gains.opset, newest->since);
    gains.operators.push_back(newest->name);
  }
  return gains;
}

}  // namespace nom::transforms
