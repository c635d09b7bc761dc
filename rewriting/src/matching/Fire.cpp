#include "Fire.h"

#include "nomnigraph/Internal/Expression.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Instantiate.h"
#include "nomnigraph/Transformations/Patterns.h"

namespace nom::rules::detail {
namespace {

using namespace repr;

Match matchOf(const Matcher& matcher) {
  return Access::make<Match>(matcher.bindings(), matcher.roots());
}

/// The description of the first C++ guard that does not hold, or null.
const std::string* failingGuard(const Matcher& matcher) {
  for (const auto& [guard, description] : matcher.rule().customGuards) {
    if (!guard(matchOf(matcher))) return &description;
  }
  return nullptr;
}

}  // namespace

bool guardHolds(const Matcher& matcher) {
  const RuleDef& rule = matcher.rule();
  return rule.guard.empty() ? !failingGuard(matcher)
                            : holds(rule.guard.front(), matcher.bindings());
}

Texts whyGuardFails(const Matcher& matcher) {
  if (const std::string* description = failingGuard(matcher))
    return {*description, "that it does not hold"};
  return whyNot(matcher.rule().guard.front(), matcher.bindings());
}

bool replaceMatch(Rewriter& rw, const Matcher& matcher) {
  const RuleDef& rule = matcher.rule();
  const std::vector<NodeRef>& roots = matcher.roots();
  // The outermost root: what is built there, the others can see.
  NodeRef at = nn::getProducer(roots.front());
  for (const NodeRef root : std::span(roots).subspan(1)) {
    if (nn::getDefiningBlock(root)->depth() < nn::get<Instruction>(at)->getBlock()->depth())
      at = nn::getProducer(root);
  }
  return rw.apply(rule.info.name, at, [&](Edit& edit) {
    const std::vector<NodeRef> results =
        rule.customResult ? rule.customResult(matchOf(matcher), edit)
                          : instantiate(rule.results, matcher.bindings(), edit, roots);
    if (!results.empty() && results.size() != roots.size()) {
      fail("the rule '{}' has {} roots, but its function returned {} values", rule.info.name,
           roots.size(), results.size());
    }
    for (std::size_t index = 0; index < results.size(); ++index)
      edit.replace(roots[index], results[index]);
  });
}

}  // namespace nom::rules::detail
