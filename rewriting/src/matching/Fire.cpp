#include "Fire.h"

#include <algorithm>

#include "nomnigraph/Internal/Expression.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Forwarding.h"
#include "nomnigraph/Internal/Instantiate.h"
#include "nomnigraph/Transformations/Patterns.h"

namespace nom::rules::detail {
namespace {

using namespace repr;

Match matchOf(const Matcher& matcher) {
  return Access::make<Match>(matcher.bindings(), matcher.roots());
}

/// The match's bindings, with the constants that `like` worked out put into the model.
Bindings withSolvedConstants(Bindings bindings, Builder& builder) {
  for (Binding& each : bindings.slots) {
    if (each.isBound && std::exchange(each.isSolved, false))
      each.value = builder.constant(*nn::getConstant(each.value));
  }
  return bindings;
}

/// Whether a new value is made by the very operators that make an old one.
bool isSpelledAlike(NodeRef made, NodeRef old, const std::vector<NodeRef>& created) {
  if (made == old) return true;
  if (nn::getConstant(made) && nn::getConstant(old))
    return *nn::getConstant(made) == *nn::getConstant(old);
  const NodeRef a = nn::getProducer(made), b = nn::getProducer(old);
  return a && b && std::ranges::count(created, a) > 0 && &nn::getDef(a) == &nn::getDef(b) &&
         differingSetting(otherSettings(a, {}), otherSettings(b, {})).empty() &&
         std::ranges::equal(nn::getInputs(a), nn::getInputs(b),
                            [&](NodeRef x, NodeRef y) { return isSpelledAlike(x, y, created); });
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
  return (rule.guard.empty() || holds(rule.guard.front(), matcher.bindings())) &&
         !failingGuard(matcher);
}

Texts whyGuardFails(const Matcher& matcher) {
  const std::vector<Term>& guard = matcher.rule().guard;
  if (!guard.empty() && !holds(guard.front(), matcher.bindings()))
    return whyNot(guard.front(), matcher.bindings());
  const std::string* description = failingGuard(matcher);
  return {description ? *description : "the guard", "that it does not hold"};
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
    std::optional<Bindings> completed;
    const Bindings& bindings =
        rule.isByMeaning ? completed.emplace(withSolvedConstants(matcher.bindings(), edit))
                         : matcher.bindings();
    const std::vector<NodeRef> results =
        rule.customResult ? rule.customResult(Access::make<Match>(bindings, roots), edit)
                          : instantiate(rule.results, bindings, edit, roots);
    if (rule.isByMeaning && !results.empty() &&
        isSpelledAlike(results[0], roots[0], edit.created()))
      throw Refusal(Refusal::Cause::NoChange, "it is spelled as the result already");
    if (!results.empty() && results.size() != roots.size()) {
      fail("the rule '{}' has {} roots, but its function returned {} values", rule.info.name,
           roots.size(), results.size());
    }
    for (std::size_t index = 0; index < results.size(); ++index)
      edit.replace(roots[index], results[index]);
  });
}

}  // namespace nom::rules::detail
