#include "BuiltInRules.h"

#include "RuleFiles.h"
#include "nomnigraph/Internal/Term.h"
#include "nomnigraph/Transformations/Autodiff.h"

namespace nom::transforms {

namespace {

/// Adds rules for which a name that two axes share is a hint, and no fact.
void addWary(rules::RuleSet& set, std::string_view text, const std::string& name) {
  auto& all = rules::Access::rules(set);
  const std::size_t first = all.size();
  set.parse(text, name);
  for (auto& rule : std::span(all).subspan(first)) {
    auto wary = std::make_shared<rules::detail::RuleDef>(*rule);
    wary->trustsNames = false;
    rule = std::move(wary);
  }
}

}  // namespace

const rules::RuleSet& noOpRules() {
  static const rules::RuleSet kRules = [] {
    rules::RuleSet all;
    addWary(all, kNoOpsText, "no_ops.rules");
    return all;
  }();
  return kRules;
}

const rules::RuleSet& simplifyingRules() {
  static const rules::RuleSet kRules = [] {
    rules::RuleSet all;
    for (const auto& [name, text] : kSimplifyingFiles) {
      if (name == std::string_view("attention.rules") || name == std::string_view("rotary.rules")) {
        all.parse(text, name);
      } else {
        addWary(all, text, name);
      }
    }
    return all;
  }();
  return kRules;
}

const rules::RuleSet& paddingRule() {
  static const rules::RuleSet kRule = [] {
    rules::RuleSet one;
    addWary(one, kPaddingText, "padding.rules");
    return one;
  }();
  return kRule;
}

}  // namespace nom::transforms
