#include "Statements.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Files.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules {

void RuleSet::parse(std::string_view text, const std::string& fileName) {
  const detail::Source source(text, fileName);
  detail::Statements statements = detail::parseStatements(source);
  RuleSet grown = *this;
  // Operators first, so that a rule may stand above the operator that it makes.
  for (auto& each : statements.definitions) detail::addDefinition(grown, std::move(each), source);
  for (auto& each : statements.rules) detail::addRule(grown, std::move(each), source);
  for (auto& each : statements.gradients) detail::addGradient(grown, std::move(each), source);
  *this = std::move(grown);
}

void RuleSet::load(const std::filesystem::path& path) { parse(mapFile(path).bytes, path.string()); }

std::vector<StatementInfo> RuleSet::rules() const {
  std::vector<StatementInfo> infos;
  infos.reserve(rules_.size());
  for (const auto& rule : rules_) infos.push_back(rule->info);
  return infos;
}

const repr::OpDef& RuleSet::operatorNamed(std::string_view name) const {
  std::vector<std::string> names;
  for (const auto& definition : definitions_) {
    if (definition->def->name == name) return *definition->def;
    names.push_back(definition->def->name);
  }
  fail("the rules define no operator '{}'{}", name, didYouMean(name, names));
}

RuleSet parseRules(std::string_view text, const std::string& fileName) {
  RuleSet set;
  set.parse(text, fileName);
  return set;
}

}  // namespace nom::rules
