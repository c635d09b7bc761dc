#include "nomnigraph/Internal/Hosted.h"

#include "Statements.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {

std::vector<Variable> addHostedRule(RuleSet& set, const HostedRule& hosted) {
  // A function's name need not be one that the language allows. The indent continues the statement.
  const std::string text =
      "rule pattern:" +
      indented(hosted.pattern + (hosted.condition.empty() ? "" : "\nif " + hosted.condition), 1);
  const Source source(text, fmt::format("{}: the rule '{}'", hosted.info.place, hosted.info.name));
  ParsedRule parsed = std::move(parseStatements(source, false).rules.at(0));
  parsed.rule.info = hosted.info;
  parsed.rule.customResult = hosted.build;
  if (hosted.guard) parsed.rule.customGuards.emplace_back(hosted.guard, hosted.guardName);
  addRule(set, std::move(parsed), source);
  return Access::rules(set).back()->variables;
}

}  // namespace nom::rules::detail
