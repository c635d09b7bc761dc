#include "Statements.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Files.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules {

RuleSet::RuleSet(const repr::Registry& registry) : registry_(registry) {
  for (const auto& def : registry.operators()) gradientsOf(*def);
}

const repr::OpDef& RuleSet::add(repr::OpDef def) {
  repr::Registry grown = registry_;
  const repr::OpDef& added = grown.add(std::move(def));
  gradientsOf(added);
  registry_ = std::move(grown);
  return added;
}

RuleSet gradientsOf(const repr::OpDef& def) {
  RuleSet set;
  if (def.gradient.empty()) return set;
  repr::Registry& registry = Access::registry(set);
  for (const auto& earlier : def.earlier) registry.add(earlier);
  registry.add(def.self.lock());
  set.parse(def.gradient, def.name);
  if (!set.rules().empty() || !Access::definitions(set).empty())
    fail("the gradient of {} may hold only `grad` statements", def.name);
  return set;
}

void RuleSet::parse(std::string_view text, const std::string& fileName) {
  const detail::Source source(text, fileName);
  detail::Statements statements = detail::parseStatements(source);
  RuleSet grown = *this;
  // Operators first, so that a rule may stand above the operator that it makes.
  for (auto& each : statements.definitions) detail::addDefinition(grown, std::move(each), source);
  for (auto& each : statements.patterns) detail::addPattern(grown, std::move(each), source);
  for (const auto& each : statements.allowances) detail::addAllowance(grown, each, source);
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

std::vector<StatementInfo> RuleSet::gradients() const {
  std::vector<StatementInfo> infos;
  const auto addFrom = [&](const RuleSet& set) {
    for (const auto& each : set.gradients_) infos.emplace_back(each->info).name = each->stepName();
  };
  addFrom(*this);
  for (const auto& def : registry_.operators()) addFrom(gradientsOf(*def));
  return infos;
}

const repr::OpDef& RuleSet::operatorNamed(std::string_view name) const {
  std::vector<std::string> names;
  for (const auto& def : registry_.operators()) {
    if (def->name == name) return *def;
    names.push_back(def->name);
  }
  fail("the rules define no operator '{}'{}", name, didYouMean(name, names));
}

RuleSet parseRules(std::string_view text, const std::string& fileName) {
  RuleSet set;
  set.parse(text, fileName);
  return set;
}

}  // namespace nom::rules
