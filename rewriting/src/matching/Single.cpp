#include "nomnigraph/Internal/Single.h"

#include <algorithm>
#include "Fire.h"
#include "nomnigraph/Internal/Instantiate.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {

using namespace repr;

namespace {

bool mayStartAt(const Term& root, const OpDef& def) {
  if (root.kind == Term::Kind::Bind) return mayStartAt(root.arguments[0], def);
  if (root.kind != Term::Kind::Either) return !root.def || root.def->key == def.key;
  return std::ranges::any_of(root.arguments,
                             [&](const Term& each) { return mayStartAt(each, def); });
}

}  // namespace

void rewriteAt(const RuleDef& rule, Edit& edit, NodeRef op) {
  if (!mayStartAt(rule.roots[0], nn::getDef(op))) return;
  Matcher matcher(rule, edit.module());
  matcher.match(op.id(), [&] {
    if (!guardHolds(matcher)) return false;
    edit.replace(matcher.roots()[0],
                 instantiate(rule.results, matcher.bindings(), edit, matcher.roots()).front());
    return true;
  });
}

std::string whyNotAllowed(const RuleSet& rules, const NNModule& module, NodeRef op) {
  std::string why = "no `allow` statement has it";
  for (const auto& statement : Access::allowances(rules)) {
    if (std::ranges::count(statement->names, nn::getName(op)) > 0) return "";
    const RuleDef& rule = statement->rule;
    if (rule.roots.empty() || !mayStartAt(rule.roots[0], nn::getDef(op))) continue;
    Matcher matcher(rule, module);
    matcher.acceptUnusedRoot();
    Miss miss;
    matcher.describeMissesIn(miss);
    const bool isAllowed = matcher.match(op.id(), [&] {
      if (guardHolds(matcher)) return true;
      std::tie(miss.wanted, miss.found) = whyGuardFails(matcher);
      return false;
    });
    if (isAllowed) return "";
    if (rule.roots[0].kind != Term::Kind::AnyOperator)
      why = fmt::format("the `allow` at {} wanted {}, and found {}", rule.info.place, miss.wanted,
                        miss.found);
  }
  return why;
}

}  // namespace nom::rules::detail
